import QtQuick
import Quickshell
import Quickshell.Wayland
import "../../Souveraine"
import "../controls"
import "../desk"
import "../kit"
import "../notifications"
import "../state"

// The top bar. What it has no room for is in the quick settings.
PanelWindow {
    id: root

    required property ShellScreen modelData
    readonly property bool isNarrow: width < Theme.narrow
    // Whether there is room for the time in the middle, the focused window, the track and the tray.
    readonly property bool isWide: width >= 1000
    readonly property Toplevel active: ToplevelManager.toplevels.values.find(it => it.activated && it.screens.includes(modelData)) ?? null
    // The active window. None is active while a sheet has the keyboard, so the last one stays.
    property Toplevel focused
    // Neighbours overlap in their margins.
    readonly property int overlap: isNarrow ? -Theme.gap : -6

    screen: modelData
    anchors { top: true; left: true; right: true }
    implicitHeight: Theme.finger
    color: "transparent"
    WlrLayershell.namespace: "souveraine-bar"

    Binding on focused { when: root.active !== null || Shell.sheet === ""; value: root.active; restoreMode: Binding.RestoreNone }

    Row {
        id: left

        // The width between this row's start and its neighbour.
        readonly property real room: (root.isWide ? middle.x : right.x) - x

        x: root.isWide ? 2 : middle.x + middle.width + root.overlap
        spacing: root.overlap

        Island {
            id: spaces

            visible: !Shell.isPhone && workspaces.workspaces.length > 0
            canPress: false
            padding: 3

            WorkspaceRow {
                id: workspaces

                anchors.verticalCenter: parent.verticalCenter
                width: Math.min(implicitWidth, left.room - Theme.wide)
                screenName: root.modelData?.name ?? ""
            }
        }

        Island {
            id: window

            readonly property real room: left.room - (spaces.visible ? spaces.width : 0) - (track.visible ? track.width : 0) - 64

            visible: root.isWide && root.focused !== null && !Shell.mustHide && room > 40
            name: "Focused window"
            hint: Apps.title(root.focused)
            opens: "windows"

            AppIcon { y: 1; size: 18; app: root.focused ? Apps.appOf(root.focused) : "" }

            Word { width: Math.min(implicitWidth, window.room, 420); text: Words.cut(root.focused?.title || root.focused?.appId || ""); color: window.ink }
        }
    }

    Island {
        id: track

        // It leaves half to the focused window.
        readonly property real room: (left.room - (spaces.visible ? spaces.width : 0)) / 2 - 64

        anchors { right: middle.left; rightMargin: root.overlap }
        visible: root.isWide && Media.player !== null && room > 40
        name: Media.playing ? "Pause the track" : "Play the track"
        hint: `${Media.title}\n${Media.artist}`.trim()
        onClicked: Media.toggle()
        onMenuAsked: Shell.open("controls", root.modelData)

        Sign { name: Media.playing ? "music" : "play"; color: Media.playing ? Theme.accent : Theme.faint }

        Word { width: Math.min(implicitWidth, track.room, root.width / 8); text: Media.title; color: Media.playing ? Theme.ink : Theme.faint }
    }

    Row {
        id: middle

        x: root.isWide ? Math.round(Math.min((root.width - clock.width) / 2, right.x - width)) : 2
        spacing: root.overlap

        Island {
            id: clock

            name: "Time"
            opens: "today"

            Word { visible: !root.isNarrow; text: Qt.locale().toString(Vitals.now, "ddd d MMM"); color: clock.isOn ? clock.ink : Theme.faint }

            Word { text: Words.clock(Vitals.now); color: clock.ink }

            Sign { visible: Quiet.isOn; name: "moon"; color: clock.ink; Accessible.name: "Quiet" }
        }

        Island {
            visible: Body.value("device.microphone") === true || Voice.stage === "listening"
            name: "The microphone is on"
            canPress: false
            padding: 0
            fill: Theme.danger

            Sign { name: "microphone"; color: Theme.ground }
        }
    }

    Row {
        id: right

        anchors { right: presence.left; rightMargin: root.overlap }
        spacing: root.overlap

        TrayIsland { capacity: root.isWide ? root.width / (Shell.isTouch ? 300 : 200) : 0 }

        Island {
            id: bell

            visible: Notifications.isServing
            name: Notifications.unread > 0 ? `Notifications, ${Notifications.unread} unread` : "Notifications"
            opens: "notifications"
            padding: count.visible ? Theme.inset : Theme.gap

            Sign {
                name: "bell"
                color: bell.ink

                Dot { visible: root.isNarrow && Notifications.unread > 0 }
            }

            Word { id: count; visible: !root.isNarrow && Notifications.unread > 0; text: Notifications.unread > 99 ? "99+" : Notifications.unread; color: bell.isOn ? bell.ink : Theme.accent }
        }

        Status { isNarrow: root.isNarrow }

        Island {
            id: battery

            // Hidden while it is unknown, so that unknown does not look like an empty battery.
            visible: !root.isNarrow && Vitals.battery >= 0
            name: "Charge"
            opens: "body"

            Battery { color: Vitals.isLow && !battery.isOn ? Theme.danger : battery.ink }
        }
    }

    Presence {
        id: presence

        anchors { right: parent.right; rightMargin: 2 }
        room: root.width - middle.width - right.width - Theme.finger - Theme.gap
    }
}
