import QtQuick
import Quickshell

// Verbatim monospace text, with a button that copies it.
Rectangle {
    id: root

    property string text
    // The caption above the text. If it is empty, the copy button is beside the text instead of above it.
    property string language

    implicitHeight: Math.max(code.y + code.implicitHeight + Theme.inset, copy.height + Theme.tight)
    radius: Theme.smallRadius
    color: Theme.well
    border.color: Theme.line

    Caption {
        anchors { left: code.left; right: copy.left; verticalCenter: copy.verticalCenter }
        text: root.language
    }

    TextEdit {
        id: code

        x: Theme.inset
        y: root.language === "" ? (copy.height - Theme.inset) / 2 : copy.height
        width: root.width - x - (root.language === "" ? copy.width + Theme.tight : x)
        text: root.text
        textFormat: TextEdit.PlainText
        wrapMode: TextEdit.Wrap
        readOnly: true
        color: Theme.ink
        selectionColor: Theme.accent
        selectedTextColor: Theme.accentInk
        font.family: Theme.codeFamily
        font.pixelSize: Theme.caption + 1
    }

    Button {
        id: copy

        anchors { right: parent.right; top: parent.top; margins: 2 }
        icon: copied.running ? "check" : "copy"
        name: "Copy"
        onClicked: {
            Quickshell.clipboardText = root.text;
            copied.restart();
        }
    }

    Timer {
        id: copied

        interval: 1500
    }
}
