pragma ComponentBehavior: Bound

import Quickshell
import Quickshell.Services.SystemTray
import "../../Souveraine"
import "../state"

// Offers the agent what the bar can do and the service cannot. A missing service has no surface.
Scope {
    id: root

    // Turning a radio off asks first: it can cut off the model, or the keyboard that would undo it.
    readonly property var switches: ({
        enable: { summary: "Turn it on", effect: "reversible", expect: { at: "/on", equals: true, within: 5 }, undo: { method: "disable" } },
        disable: { summary: "Turn it off", effect: "disruptive", expect: { at: "/on", equals: false, within: 5 }, undo: { method: "enable" } }
    })
    // The workspaces that the agent has left. An empty one is gone by then, and undo must still reach it.
    readonly property var left: new Set()
    readonly property var devices: Radios.paired.map(it => ({ name: idOf(it), device: it }))

    function refuseIf(reason: string): void {
        if (reason)
            throw reason;
    }

    function pick(all: var, name: string): var {
        return all.find(it => it.name === name) ?? refuseIf(`there is no ${JSON.stringify(name)}; the state lists the names`);
    }

    // A device's own name often names its owner, so the state has its kind and the end of its address.
    function idOf(device: var): string {
        return `${device.icon || "device"}-${device.address.slice(-5).replace(":", "")}`.toLowerCase();
    }

    function deviceMethod(summary: string, connects: bool): var {
        return {
            summary: summary,
            parameters: [{ name: "device", type: "string", summary: "Its name in the state" }],
            effect: connects ? "reversible" : "disruptive",
            expect: { at: "/connected/$device", equals: connects, within: 10 },
            undo: { method: connects ? "disconnect" : "connect", arguments: { device: "$device" } }
        };
    }

    // Only the number of a name such as "2: a window's title", which some tools write.
    function shorten(name: string): string {
        return name.match(/^\d+/)?.[0] ?? name;
    }

    function focusWorkspace(name: string): void {
        const canCreate = (Workspaces.isSway || Workspaces.isHyprland) && (left.has(name) || /^[1-9]\d?$/.test(name));
        left.add(shorten(Workspaces.focused));
        Workspaces.focus(Workspaces.all.find(it => shorten(it.name) === name)?.name ?? (canCreate ? name : pick([], name)));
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
            state: ({ focused: root.shorten(Workspaces.focused), all: Workspaces.all.map(it => root.shorten(it.name)) })
        }
    }

    LazyLoader {
        active: Radios.wifi !== null

        Surface {
            manifest: ({ surface: "wifi", summary: "The Wi-Fi radio", methods: root.switches })
            methods: ({ enable: () => root.refuseIf(Radios.turnWifi(true)), disable: () => root.refuseIf(Radios.turnWifi(false)) })
            // Not the network's name, which tells where the user is.
            state: ({ on: Radios.isWifiOn, connected: Radios.isWifiConnected })
        }
    }

    LazyLoader {
        active: Radios.adapter !== null

        Surface {
            manifest: ({ surface: "bluetooth", summary: "The Bluetooth radio and the paired devices", outside_text: true, methods: Object.assign({
                labels: { summary: "Read what each device calls itself", effect: "disruptive", only_reads: true },
                connect: root.deviceMethod("Connect a paired device", true),
                disconnect: root.deviceMethod("Disconnect a device", false)
            }, root.switches) })
            methods: ({
                enable: () => root.refuseIf(Radios.turnBluetooth(true)),
                disable: () => root.refuseIf(Radios.turnBluetooth(false)),
                labels: () => root.devices.map(it => ({ name: it.name, label: it.device.name })),
                connect: args => root.refuseIf(Radios.isBluetoothOn ? "" : "Bluetooth is off") ?? root.pick(root.devices, args.device).device.connect(),
                disconnect: args => root.pick(root.devices, args.device).device.disconnect()
            })
            state: ({ on: Radios.isBluetoothOn, connected: Radios.paired.reduce((all, it) => Object.assign(all, { [root.idOf(it)]: it.connected }), {}) })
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
            methods: ({ list: () => Tray.items.map(it => ({ name: Words.cut(it.title || it.id), needs_attention: it.status === Status.NeedsAttention })) })
        }
    }
}
