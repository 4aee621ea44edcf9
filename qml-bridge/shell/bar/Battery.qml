import QtQuick
import "../state"

// A battery icon that is filled to the current level, and the percentage.
Row {
    id: root

    required property color color

    spacing: 6

    Rectangle {
        y: 4
        width: 20
        height: 12
        radius: 4
        color: "transparent"
        border.color: Qt.alpha(root.color, 0.6)

        Rectangle { x: 2; y: 2; width: Math.max(2, 16 * Vitals.battery / 100); height: 8; radius: 2; color: root.color }

        Rectangle { x: 20.5; y: 4; width: 1.5; height: 4; color: parent.border.color }
    }

    Word { text: `${Math.round(Vitals.battery)}%`; color: root.color }

    Sign { visible: Vitals.isPlugged; y: 3; size: 14; name: "bolt"; color: root.color; fill: color; Accessible.name: "Plugged in" }
}
