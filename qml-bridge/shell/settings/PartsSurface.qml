import "../../Souveraine"
import "../state"

// Lets the agent turn the shell's parts on and off. Without the lock, notifications or the bar, the user is less
// safe, misses reminders or does not see that the microphone is on. Turning those off needs consent.
Surface {
    readonly property var guarded: ["bar", "lock", "notifications"]

    manifest: ({
        surface: "parts",
        summary: "Which parts of the desktop shell are on",
        methods: {
            set: {
                summary: "Turn a part on or off. The osd shows volume and brightness, and the backdrop is the wallpaper",
                parameters: [{ name: "part", type: "choice", options: Settings.parts.filter(it => !guarded.includes(it)) }, { name: "on", type: "boolean" }],
                effect: "reversible",
                expect: { at: "/on/$part", equals: "$on" },
                undo: { method: "set", arguments: { part: "$part", on: "$before/on/$part" } }
            },
            enable: {
                summary: "Turn on the bar, the lock screen or notifications",
                parameters: [{ name: "part", type: "choice", options: guarded }],
                effect: "reversible",
                expect: { at: "/on/$part", equals: true },
                undo: { method: "disable", arguments: { part: "$part" } }
            },
            disable: {
                summary: "Turn off the bar, the lock screen or notifications",
                parameters: [{ name: "part", type: "choice", options: guarded }],
                effect: "disruptive",
                expect: { at: "/on/$part", equals: false },
                undo: { method: "enable", arguments: { part: "$part" } }
            }
        }
    })
    methods: ({
        set: args => Settings.setOrThrow(args.part, args.on),
        // Back to the default, with which notifications give way to an installed server.
        enable: args => Settings.isOn(args.part) ? undefined : Settings.setOrThrow(args.part, undefined),
        disable: args => Settings.setOrThrow(args.part, false)
    })
    state: ({ on: Settings.parts.reduce((all, part) => Object.assign(all, { [part]: Settings.isOn(part) }), {}) })
}
