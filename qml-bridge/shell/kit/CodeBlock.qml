import QtQuick
import "../../Souveraine"

// Verbatim monospace text, with a button that copies it.
Rectangle {
    id: root

    property string text
    // The caption above the text. If it is empty, the copy button is beside the text instead of above it.
    property string language
    property alias marks: code.marks
    // Inside a `TextColumn`, that takes the keys. Elsewhere this block does.
    property bool isInColumn: false

    implicitHeight: Math.max(code.y + code.implicitHeight + Theme.inset, copy.height + Theme.tight)
    radius: Theme.smallRadius
    color: Theme.well
    border.color: Theme.line

    Caption {
        anchors { left: code.left; right: copy.left; verticalCenter: copy.verticalCenter }
        text: root.language
    }

    Selectable {
        id: code

        x: Theme.inset
        y: root.language === "" ? (copy.height - Theme.inset) / 2 : copy.height
        width: root.width - x - (root.language === "" ? copy.width + Theme.tight : x)
        content: root.text
        activeFocusOnPress: !root.isInColumn
        persistentSelection: root.isInColumn
        color: Theme.ink
        selectionColor: Qt.alpha(Theme.accent, 0.35)
        selectedTextColor: color
        font.family: Theme.codeFamily
        font.pixelSize: Theme.caption + 1
    }

    CopyButton {
        id: copy

        anchors { right: parent.right; top: parent.top; margins: 2 }
        content: root.text
    }
}
