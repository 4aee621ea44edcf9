import QtQuick
import "../kit"

// A short note on the lock screen, on a ground of its own so that it is readable over any wallpaper.
Rectangle {
    id: root

    property string icon
    property string text
    property color ink: Theme.ink
    property real maxWidth: 320

    visible: text !== ""
    implicitWidth: label.x + label.width + Theme.inset
    implicitHeight: label.height + Theme.inset
    radius: Theme.radius
    color: Theme.panel
    border.color: Theme.edge

    Icon {
        x: Theme.inset - 2
        anchors.verticalCenter: parent.verticalCenter
        name: root.icon
        size: 16
        color: root.ink
    }

    Label {
        id: label

        x: root.icon === "" ? Theme.inset : Theme.wide + Theme.gap
        anchors.verticalCenter: parent.verticalCenter
        width: Math.min(Math.ceil(implicitWidth), root.maxWidth - x - Theme.inset)
        text: root.text
        color: root.ink
        wrapMode: Text.Wrap
        maximumLineCount: 5
        font { pixelSize: Theme.regular - 1; weight: Font.Medium }
    }
}
