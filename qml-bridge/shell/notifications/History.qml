pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../kit"
import "../state"

// The sheet with the list of notifications and the do-not-disturb switch.
Sheet {
    id: root

    readonly property bool isHidden: Shell.mustHide || Notifications.isShared
    readonly property var listed: isHidden ? [] : Notifications.history

    anchors { top: true; right: true; bottom: Shell.isPhone; left: Shell.isPhone }
    implicitWidth: Math.min(440, screen?.width ?? Infinity)
    implicitHeight: Math.min(640, (screen?.height ?? 800) - Theme.finger)
    name: "notifications"
    Component.onCompleted: Shell.isTouch || Qt.callLater(() => list?.itemAtIndex(0)?.forceActiveFocus())

    Page {
        anchors.fill: parent
        title: "Notifications"
        aid: list.aid
        actions: Button {
            visible: root.listed.length > 0
            text: "Clear"
            onClicked: root.listed.forEach(it => it.dismiss())
        }

        Tile {
            id: quiet

            x: Theme.inset
            width: list.rowWidth
            edge: Theme.line
            icon: "moon"
            title: "Do not disturb"
            trailing: Switch { isOn: Quiet.isOn; canPress: false }
            Accessible.checked: Quiet.isOn
            onClicked: Quiet.set(!Quiet.isOn)
        }

        List {
            id: list

            anchors { fill: parent; topMargin: quiet.height + Theme.gap; bottomMargin: Theme.inset }
            sidePadding: Theme.inset
            spacing: Theme.gap
            model: ScriptModel { values: root.listed }
            delegate: Card { width: list.rowWidth }
            displaced: Transition { NumberAnimation { property: "y"; duration: Theme.calm; easing.type: Easing.OutCubic } }
        }

        Placard {
            anchors.fill: list
            visible: root.listed.length === 0
            icon: root.isHidden ? "lock" : "bell"
            title: root.isHidden ? "Kept private" : "Nothing new"
            text: root.isHidden ? "Notifications are hidden while the screen is locked or shared." : Notifications.obstacle
        }
    }
}
