pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// An attachment that is not sent yet. Pressed, it shows its pictures at full width, and more of its text.
Disclosure {
    id: root

    required property var attachment

    readonly property string source: attachment.source ?? ""
    readonly property string text: attachment.text ?? ""
    readonly property var pictures: attachment.pictures ?? []

    signal removeAsked

    Keys.onDeletePressed: removeAsked()
    details: Column {
        id: preview

        spacing: Theme.tight

        Repeater {
            model: root.pictures.length

            Picture {
                required property int index

                width: Math.min(implicitWidth, preview.width)
                height: implicitWidth > 0 ? width * implicitHeight / implicitWidth : 0
                base64: root.pictures[index] ?? ""
                Accessible.name: `Preview of ${root.source}`
            }
        }

        CodeBlock {
            width: parent.width
            visible: text !== ""
            text: Words.cut(root.text)
        }
    }

    Choice {
        height: Math.max(implicitHeight, root.pictures.length > 0 ? 64 : 0)
        icon: root.pictures.length > 0 ? "" : "file"
        iconColor: Theme.accent
        title: root.source
        subtitle: [root.pictures.length > 1 ? `${root.pictures.length} pictures` : "", root.text.slice(0, 300).replace(/\s+/g, " ").trim()].filter(part => part !== "").join(" · ")
        subtitleLines: 2
        leading: Picture {
            visible: root.pictures.length > 0
            width: 64
            height: 48
            sourceSize { width: 128; height: 96 }
            base64: root.pictures[0] ?? ""
        }
        onClicked: root.isOpen = !root.isOpen

        Button {
            icon: "close"
            name: `Remove ${root.source}`
            onClicked: root.removeAsked()
        }
    }
}
