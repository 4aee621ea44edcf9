import QtQuick
import "../Souveraine"

// Hidden while the level is unknown, since unknown is not empty.
Row {
    id: root

    readonly property real level: Body.value("battery.level") ?? -1
    readonly property bool isPlugged: Body.value("power.source") === "ac"
    readonly property color tint: isPlugged ? Theme.accent : level <= 15 ? Theme.danger : Theme.ink

    visible: level >= 0
    spacing: Theme.gap

    Label {
        text: `${Math.round(root.level)}%${root.isPlugged ? " plugged in" : ""}`
        color: root.tint
        font.pixelSize: Theme.small
    }

    Rectangle {
        anchors.verticalCenter: parent.verticalCenter
        width: 24
        height: 12
        radius: 3
        color: "transparent"
        border.color: root.tint

        Rectangle {
            x: 2
            y: 2
            width: (parent.width - 4) * Math.max(root.level, 0) / 100
            height: parent.height - 4
            radius: 1
            color: root.tint
        }

        Rectangle {
            anchors { left: parent.right; verticalCenter: parent.verticalCenter }
            width: 2
            height: 4
            color: root.tint
        }
    }
}
