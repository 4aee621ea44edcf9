pragma ComponentBehavior: Bound

import QtQuick
import "../Souveraine"

// One row of a `Transcript`.
Loader {
    id: root

    required property string kind
    required property string text
    required property string detail
    required property var model

    sourceComponent: ({ user: said, assistant: spoken, reasoning: thought, call: call })[kind] ?? notice

    Component {
        id: said

        Item {
            implicitHeight: bubble.height + Theme.gap * 1.5

            Rectangle {
                id: bubble

                anchors.right: parent.right
                y: Theme.gap
                width: words.width
                height: words.height
                radius: Theme.radius
                color: Theme.bubble

                Label {
                    id: words

                    width: Math.min(implicitWidth, root.width * 0.88)
                    padding: 12
                    text: root.text
                    wrapMode: Text.Wrap
                    color: Theme.bubbleInk
                }
            }
        }
    }

    Component {
        id: spoken

        Markdown {
            source: root.text
            topPadding: Theme.gap / 2
            color: Theme.ink
            linkColor: Theme.accent
            lineHeight: 1.15
            font.pixelSize: Theme.regular
        }
    }

    Component {
        id: thought

        Label {
            id: folded

            property bool isOpen: false

            text: isOpen ? `▾ ${root.text.trim()}` : "▸ Reasoning"
            wrapMode: Text.Wrap
            color: Theme.faint
            font.pixelSize: Theme.small

            TapHandler {
                onTapped: folded.isOpen = !folded.isOpen
            }
        }
    }

    Component {
        id: call

        CallCard {
            tool: root.text
            detail: root.detail
            status: root.model.status
            outcome: root.model.outcome
        }
    }

    Component {
        id: notice

        Label {
            text: root.text
            wrapMode: Text.Wrap
            color: root.model.status === "error" ? Theme.danger : Theme.faint
            font.pixelSize: Theme.small
        }
    }
}
