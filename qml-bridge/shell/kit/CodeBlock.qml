import QtQuick
import "../../Souveraine"

// Verbatim monospace text, with a button that copies it.
Rectangle {
    id: root

    property string text
    // The caption above the text. If it is empty, the copy button is beside the text instead of above it.
    property string language
    property alias marks: code.marks
    // Inside a `TextColumn`, that takes the keys, and long lines scroll. Elsewhere this block takes them, and wraps.
    property bool isInColumn: false

    implicitHeight: Math.max(frame.y + frame.height + Theme.inset, copy.height + Theme.tight)
    radius: Theme.smallRadius
    color: Theme.well
    border.color: Theme.line

    Caption {
        anchors { left: frame.left; right: copy.left; verticalCenter: copy.verticalCenter }
        text: root.language
    }

    Sideways {
        id: frame

        x: Theme.inset
        y: root.language === "" ? (copy.height - Theme.inset) / 2 : copy.height
        width: root.width - x - (root.language === "" ? copy.width + Theme.tight : x)
        text: code
        accent: Theme.accent

        Selectable {
            id: code

            width: root.isInColumn ? Math.max(frame.width, implicitWidth) : frame.width
            wrapMode: root.isInColumn ? TextEdit.NoWrap : TextEdit.Wrap
            content: root.text
            activeFocusOnPress: !root.isInColumn
            persistentSelection: root.isInColumn
            color: Theme.ink
            selectionColor: Qt.alpha(Theme.accent, 0.35)
            selectedTextColor: color
            font.family: Theme.codeFamily
            font.pixelSize: Theme.caption + 1
        }
    }

    CopyButton {
        id: copy

        anchors { right: parent.right; top: parent.top; margins: 2 }
        content: root.text
    }
}
