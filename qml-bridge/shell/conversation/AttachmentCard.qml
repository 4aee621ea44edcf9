pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// An attachment that is not sent yet. Pressed, it shows its pictures at full width, and more of its text.
Rectangle {
    id: root

    required property var attachment
    property bool isOpen: false

    readonly property string source: attachment.source ?? ""
    readonly property string text: attachment.text ?? ""
    readonly property var pictures: attachment.pictures ?? []

    signal removeAsked

    implicitHeight: column.implicitHeight
    radius: Theme.radius
    color: Theme.card
    Keys.onDeletePressed: removeAsked()

    Column {
        id: column

        width: parent.width

        Tile {
            width: parent.width
            height: Math.max(implicitHeight, root.pictures.length > 0 ? 64 : 0)
            radius: root.radius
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

        Loader {
            x: Theme.gap
            width: parent.width - Theme.gap * 2
            active: root.isOpen
            visible: active
            sourceComponent: Column {
                id: preview

                spacing: Theme.tight
                bottomPadding: Theme.gap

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
        }
    }
}
