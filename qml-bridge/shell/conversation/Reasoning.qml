import QtQuick
import "../kit"

// The model's reasoning. It is collapsed by default, because it is not part of the reply.
Column {
    id: root

    property string text
    property bool isOpen: false

    Pressable {
        width: title.implicitWidth + Theme.inset
        name: "Reasoning"
        onClicked: root.isOpen = !root.isOpen

        Row {
            id: title

            x: Theme.tight
            anchors.verticalCenter: parent.verticalCenter
            spacing: Theme.tight

            Caption {
                text: "Reasoning"
                font.weight: Font.Medium
            }

            Icon {
                y: 1
                name: root.isOpen ? "down" : "forward"
                size: 14
                color: Theme.faint
            }
        }
    }

    Label {
        width: parent.width
        visible: root.isOpen
        leftPadding: Theme.padding
        text: root.isOpen ? root.text.trim() : ""
        wrapMode: Text.Wrap
        lineHeight: 1.15
        color: Theme.faint
        font.pixelSize: Theme.regular - 1

        Rectangle {
            x: Theme.tight
            width: 2
            height: parent.height
            color: Theme.line
        }
    }
}
