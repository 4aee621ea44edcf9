import "../../Souveraine"
import "../state"

// Lets the agent change the dock.
Surface {
    readonly property var app: ({ name: "app", type: "app" })
    readonly property var restoreArguments: ({ app: "$app", position: "$result/position" })

    manifest: ({
        surface: "dock",
        summary: "The row of pinned apps",
        methods: {
            pin: {
                summary: "Pin an app",
                parameters: [app, { name: "position", type: "integer", min: -1, default: -1, summary: "0 is first, -1 last" }],
                effect: "reversible",
                expect: { at: "/pinned", contains: "$app" },
                undo: { method: "unpin", arguments: { app: "$app" } }
            },
            unpin: {
                summary: "Unpin an app",
                parameters: [app],
                effect: "reversible",
                expect: { at: "/pinned", lacks: "$app" },
                undo: { method: "pin", arguments: restoreArguments }
            },
            move: {
                summary: "Move a pinned app",
                parameters: [app, { name: "position", type: "integer", min: 0, summary: "0 is first" }],
                effect: "reversible",
                expect: { at: "/positions/$app", equals: "$position" },
                undo: { method: "move", arguments: restoreArguments }
            },
            autohide: {
                summary: "Hide the dock until the pointer reaches the screen's edge, or always show it",
                parameters: [{ name: "on", type: "boolean" }],
                effect: "reversible",
                phrases: [{ say: "hide the dock", arguments: { on: true } }, { say: "show the dock", arguments: { on: false } }],
                expect: { at: "/hides", equals: "$on" },
                undo: { method: "autohide", arguments: { on: "$before/hides" } }
            }
        }
    })
    methods: ({
        pin: args => Pins.pin(args.app, args.position),
        unpin: args => Pins.unpin(args.app),
        move: args => Pins.move(args.app, args.position),
        autohide: args => Settings.setOrThrow("dock_hides", args.on)
    })
    state: ({
        hides: Settings.values.dock_hides,
        pinned: Pins.apps,
        positions: Pins.apps.reduce((positions, app, index) => Object.assign(positions, { [app]: index }), {})
    })
}
