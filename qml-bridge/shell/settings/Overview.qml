pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../lock"
import "../notifications"
import "../state"
import "../wallpaper"

// The first page of the settings.
ScrollPage {
    id: root

    // The key, the icon and the title of each switch.
    readonly property var switches: [
        ["wallpaper_colors", "drop", "Colours from the wallpaper"], ["backdrop", "picture", "Backdrop"], ["bar", "clock", "Bar"],
        ["dock", "pin", "Dock"], ["dock_hides", "down", "Hide the dock until it is needed"], ["launcher", "apps", "Launcher"],
        ["notifications", "bell", "Notifications"], ["osd", "speaker", "Volume and brightness popup"], ["lock", "lock", "Lock screen"]
    ]
    readonly property var notes: ({
        bar: Settings.isOn("bar") ? "" : "To come back here: qs -c souveraine ipc call panel page settings",
        notifications: Notifications.obstacle,
        lock: Settings.isOn("lock") ? Words.sentence(Locker.obstacle) : ""
    })

    signal opened(name: string)

    title: "Settings"
    subtitle: Shell.mustHide ? "Hidden while the screen is locked or you are away" : ""
    hasRows: !Shell.mustHide
    Component.onCompleted: Notifications.volunteer()

    component Choices: Choice {
        id: choices

        required property var options
        required property string chosen

        signal picked(option: string)

        canPress: false

        Repeater {
            model: choices.options

            Button {
                required property string modelData

                text: Words.sentence(modelData)
                implicitWidth: text.length > 3 ? 56 : Theme.finger
                kind: modelData === choices.chosen ? "tonal" : "plain"
                onClicked: choices.picked(modelData)
            }
        }
    }

    Fault {
        cause: [Settings.fault || Settings.mistakes, Wallpapers.fault].join("\n").trim()
        text: cause
    }

    Repeater {
        model: ["Model", "Wallpaper"]

        Choice {
            required property string modelData

            icon: modelData === "Model" ? "chip" : "picture"
            title: modelData
            mark: "forward"
            onClicked: root.opened(modelData)
        }
    }

    Choices {
        icon: "sun"
        title: "Colours"
        options: ["light", "dark", "auto"]
        chosen: Atmosphere.isLight ? "light" : "dark"
        onPicked: option => Atmosphere.set(option, Shell.complain)
    }

    Repeater {
        model: root.switches

        Choice {
            id: row

            required property var modelData
            readonly property string key: modelData[0]
            readonly property bool isOn: Settings.values[key] ?? (key !== "notifications" || Notifications.otherServer === "")

            icon: modelData[1]
            title: modelData[2]
            subtitle: root.notes[key] ?? ""
            subtitleLines: 4
            trailing: Switch { isOn: row.isOn; canPress: false }
            Accessible.checked: isOn
            onClicked: Shell.complain(Settings.set(key, !isOn))
        }
    }

    Choices {
        visible: Settings.isOn("lock") && Locker.canLock
        icon: "moon"
        title: "Idle lock"
        subtitle: chosen === "off" ? "Never" : `After ${chosen} min`
        options: ["off", "5", "15", "30"]
        chosen: Settings.values.lock_after || "off"
        onPicked: option => Shell.complain(Settings.set("lock_after", Number(option) || 0))
    }
}
