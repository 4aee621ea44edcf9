pragma ComponentBehavior: Bound

import Quickshell
import Quickshell.Services.SystemTray
import "../../Souveraine"

// Offers the agent what the bar can do and the service cannot. A missing service has no surface.
Scope {
    id: root

    readonly property var turn: ({
        summary: "Turn it on or off",
        parameters: [{ name: "on", type: "boolean" }],
        effect: "reversible",
        expect: { at: "/on", equals: "$on", within: 5 },
        undo: { method: "turn", arguments: { on: "$before/on" } }
    })
    // The workspaces that the agent has left. An empty one is gone by then, and undo must still reach it.
    readonly property var left: new Set()

    function refuseIf(reason: string): void {
        if (reason)
            throw reason;
    }

    function pick(all: var, name: string): var {
        return all.find(it => it.name === name) ?? refuseIf(`there is no ${JSON.stringify(name)}; the state lists the names`);
    }

    function focusWorkspace(name: string): void {
        const canCreate = (Workspaces.isSway || Workspaces.isHyprland) && (left.has(name) || /^[1-9]\d?$/.test(name));
        if (!canCreate)
            pick(Workspaces.all, name);
        left.add(Workspaces.focused);
        Workspaces.focus(name);
    }

    LazyLoader {
        active: Workspaces.all.length > 0

        Surface {
            manifest: ({ surface: "workspaces", summary: "The compositor's workspaces", outside_text: true, methods: { focus: {
                summary: "Go to a workspace",
                parameters: [{ name: "name", type: "string", summary: "Its name, or a number from 1 to 99" }],
                effect: "reversible",
                expect: { at: "/focused", equals: "$name", within: 2 },
                undo: { method: "focus", arguments: { name: "$before/focused" } }
            } } })
            methods: ({ focus: args => root.focusWorkspace(args.name) })
            state: ({ focused: Workspaces.focused, all: Workspaces.all.map(it => it.name), urgent: Workspaces.all.filter(it => it.urgent).map(it => it.name) })
        }
    }

    LazyLoader {
        active: Radios.wifi !== null

        Surface {
            manifest: ({ surface: "wifi", summary: "The Wi-Fi radio. Turning it off may cut you off from your model", outside_text: true, methods: { turn: root.turn } })
            methods: ({ turn: args => root.refuseIf(Radios.turnWifi(args.on)) })
            state: ({ on: Radios.isWifiOn, network: Radios.network?.name ?? null })
        }
    }

    LazyLoader {
        active: Radios.adapter !== null

        Surface {
            manifest: ({ surface: "bluetooth", summary: "The Bluetooth radio and the paired devices", outside_text: true, methods: { turn: root.turn, connect: {
                summary: "Connect or disconnect a paired device",
                parameters: [{ name: "device", type: "string", summary: "Its name in the state" }, { name: "connected", type: "boolean", default: true }],
                effect: "reversible",
                expect: { at: "/connected/$device", equals: "$connected", within: 10 },
                undo: { method: "connect", arguments: { device: "$device", connected: "$before/connected/$device" } }
            } } })
            methods: ({
                turn: args => root.refuseIf(Radios.turnBluetooth(args.on)),
                connect: args => {
                    root.refuseIf(Radios.isBluetoothOn ? "" : "Bluetooth is off");
                    root.pick(Radios.paired, args.device).connected = args.connected;
                }
            })
            state: ({ on: Radios.isBluetoothOn, connected: Radios.paired.reduce((all, it) => Object.assign(all, { [it.name]: it.connected }), {}) })
        }
    }

    LazyLoader {
        active: Sound.output.devices.length > 0

        Surface {
            manifest: ({ surface: "sound", summary: "Where sound plays: speakers, headphones or a screen", outside_text: true, methods: { output: {
                summary: "Choose the output",
                parameters: [{ name: "name", type: "string", summary: "Its name in the state, not its label" }],
                effect: "reversible",
                expect: { at: "/output", equals: "$name", within: 3 },
                undo: { method: "output", arguments: { name: "$before/output" } }
            } } })
            methods: ({ output: args => Sound.output.choose(root.pick(Sound.output.devices, args.name)) })
            state: ({ output: Sound.output.device?.name ?? null, outputs: Sound.output.devices.map(it => ({ name: it.name, label: it.description })) })
        }
    }

    LazyLoader {
        active: Tray.items.length > 0

        Surface {
            manifest: ({ surface: "tray", summary: "The apps in the tray", outside_text: true, methods: { list: { summary: "List them", effect: "read" } } })
            methods: ({ list: () => Tray.items.map(it => ({ name: Tray.nameOf(it), needs_attention: it.status === Status.NeedsAttention })) })
        }
    }
}
