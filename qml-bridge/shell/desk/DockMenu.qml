import QtQuick
import "../kit"
import "../state"

// The context menu of an app in the dock.
Rectangle {
    id: root

    required property string app
    readonly property bool isPinned: Pins.apps.includes(app)

    signal finished

    width: row.implicitWidth + Theme.gap
    height: Theme.target + Theme.gap
    radius: height / 2
    color: Theme.panel
    border.color: Theme.edge
    focus: true
    Keys.onPressed: finished()

    Row {
        id: row

        anchors.centerIn: parent

        Caption { anchors.verticalCenter: parent.verticalCenter; visible: !Shell.isPhone; width: Math.min(implicitWidth, 200); padding: Theme.inset; text: Apps.name(root.app) }

        Button {
            visible: Apps.entry(root.app) !== null
            icon: "plus"
            text: "New window"
            onClicked: {
                Apps.launch(root.app);
                root.finished();
            }
        }

        Button {
            visible: root.isPinned || Apps.entry(root.app) !== null
            icon: "pin"
            text: root.isPinned ? "Unpin" : "Pin"
            onClicked: {
                Pins.toggle(root.app);
                root.finished();
            }
        }

        Button {
            visible: Shell.isTouch
            icon: "close"
            name: "Close the menu"
            onClicked: root.finished()
        }
    }
}
