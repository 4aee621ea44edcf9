import QtQuick
import "../kit"

// The model's reasoning. It is collapsed by default, because it is not part of the reply.
Column {
    id: root

    property string text
    property bool isOpen: false

    Button {
        icon: root.isOpen ? "down" : "forward"
        text: "Reasoning"
        padding: Theme.tight
        ink: Theme.faint
        onClicked: root.isOpen = !root.isOpen
    }

    Paragraph {
        visible: root.isOpen
        leftPadding: Theme.padding
        text: root.isOpen ? root.text.trim() : ""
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
