pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"

// The popups, below the right end of the bar and beside any sheet that is open there. They never take the keyboard.
PanelWindow {
    id: root

    readonly property size room: Qt.size(screen?.width ?? 1280, screen?.height ?? 800)
    readonly property int sheetWidth: Shell.isPhone ? 0 : ({ panel: PanelSize.width, controls: 408, notifications: 440, settings: 440 })[Shell.sheet] ?? 0
    readonly property var ranked: [2, 1, 0].reduce((all, rank) => all.concat(Notifications.popups.filter(it => it.rank === rank)), [])
    // Those that matter most, in the order of their arrival, so that a new one moves no other's buttons.
    readonly property var shown: Notifications.popups.filter(it => ranked.indexOf(it) < (room.height < Theme.narrow ? 1 : Shell.isPhone ? 2 : 3)).reverse()

    anchors { top: true; right: true }
    implicitWidth: Math.min(room.width, stack.width + Theme.padding + Math.max(0, sheetWidth - Theme.gap))
    implicitHeight: stack.y + stack.height + Theme.gap
    exclusiveZone: 0
    color: "transparent"
    mask: Region { item: stack }
    WlrLayershell.layer: WlrLayer.Overlay
    WlrLayershell.namespace: "souveraine-popups"
    WlrLayershell.keyboardFocus: WlrKeyboardFocus.None
    Component.onDestruction: Notifications.isHeld = false

    Column {
        id: stack

        x: Theme.gap
        // A phone's sheet fills the screen, and its header must stay within reach.
        y: Theme.gap + (Shell.isPhone && Shell.sheet !== "" ? Theme.band : 0)
        width: root.room.width < Theme.narrow ? root.room.width - Theme.padding : 380
        spacing: Theme.gap
        move: Transition { NumberAnimation { property: "y"; duration: Theme.calm; easing.type: Easing.OutCubic } }

        HoverHandler {
            // After a touch, the last place that was touched would stay hovered.
            acceptedDevices: PointerDevice.Mouse | PointerDevice.TouchPad
            onHoveredChanged: Notifications.isHeld = hovered
        }

        Repeater {
            model: ScriptModel { values: root.shown }

            Card {
                width: stack.width
                isPopup: true

                NumberAnimation on opacity { from: 0; to: 1; duration: Theme.calm; easing.type: Easing.OutCubic }
            }
        }

        Button {
            x: parent.width - width
            visible: root.ranked.length > root.shown.length
            fill: Theme.panel
            edge: Theme.edge
            text: `${root.ranked.length - root.shown.length} more`
            onClicked: Shell.open("notifications", root.screen)
        }
    }
}
