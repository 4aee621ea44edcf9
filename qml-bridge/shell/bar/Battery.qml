import QtQuick
import "../kit"
import "../state"

// A battery icon that is filled to the current level.
Item {
    id: root

    property color color: Theme.ink

    implicitWidth: 22
    implicitHeight: 12

    Rectangle {
        width: 20
        height: parent.height
        radius: 4
        color: "transparent"
        border.color: Qt.alpha(root.color, 0.6)

        Rectangle {
            x: 2
            y: 2
            width: Math.max(2, (parent.width - 4) * Vitals.battery / 100)
            height: parent.height - 4
            radius: 2
            color: root.color
        }
    }

    Rectangle {
        anchors { right: parent.right; verticalCenter: parent.verticalCenter }
        width: 1.5
        height: 4
        color: Qt.alpha(root.color, 0.6)
    }
}
