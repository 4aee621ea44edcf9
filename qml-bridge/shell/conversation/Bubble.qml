import QtQuick
import "../kit"

// What the user said.
Item {
    id: root

    property alias text: words.text

    implicitHeight: bubble.height + Theme.inset

    Rectangle {
        id: bubble

        anchors.right: parent.right
        y: Theme.gap
        width: Math.ceil(words.contentWidth) + words.x * 2
        height: words.height + words.y * 2
        radius: Theme.radius + 2
        bottomRightRadius: Theme.tight + 2
        color: Theme.tonal

        Label {
            id: words

            x: Theme.inset + 2
            y: Theme.gap + 2
            width: root.width * 0.88 - x * 2
            horizontalAlignment: Text.AlignLeft
            wrapMode: Text.Wrap
            color: Theme.tonalInk
        }
    }
}
