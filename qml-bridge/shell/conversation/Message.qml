pragma ComponentBehavior: Bound

import QtQuick
import "../kit"

// One row of a `Transcript`.
Loader {
    id: root

    required property string kind
    required property string entry
    required property string text
    required property string detail
    required property var model
    property bool isFound: false

    signal unfolded

    height: Math.ceil(implicitHeight)
    sourceComponent: ({ user: userMessage, assistant: assistantMessage, reasoning: reasoningMessage, call: call, reflex: reflex, outside: outside, thought: thought })[kind] ?? notice

    Rectangle {
        anchors { fill: parent; margins: -Theme.tight }
        visible: root.isFound
        radius: Theme.radius
        color: "transparent"
        border { color: Theme.accent; width: 2 }
    }

    Component {
        id: userMessage

        Bubble {
            text: root.text
        }
    }

    Component {
        id: assistantMessage

        Item {
            implicitHeight: speech.height + Theme.gap

            Document {
                id: speech

                x: Theme.tight
                y: Theme.tight
                width: parent.width - Theme.gap
                source: root.text
            }
        }
    }

    Component {
        id: reasoningMessage

        Reasoning {
            text: root.text
            onIsOpenChanged: root.unfolded()
        }
    }

    Component {
        id: call

        CallCard {
            method: root.text
            args: root.detail
            status: root.model.status ?? ""
            outcome: root.model.outcome ?? ""
            action: root.model.action ?? ""
            pictures: root.model.pictures ?? ""
            onIsOpenChanged: root.unfolded()
        }
    }

    Component {
        id: reflex

        Column {
            spacing: Theme.gap

            Bubble {
                width: parent.width
                visible: text !== ""
                text: root.model.said ?? ""
            }

            CallCard {
                width: parent.width
                method: root.text
                args: root.detail
                status: root.model.status ?? ""
                outcome: root.model.outcome ?? ""
                summary: outcome
                action: root.model.action ?? ""
                onIsOpenChanged: root.unfolded()
            }
        }
    }

    Component {
        id: outside

        Outside {
            source: root.text
            pictures: root.model.pictures ?? ""
        }
    }

    Component {
        id: thought

        Thought {
            text: root.text
            source: root.detail
            isUrgent: root.model.status === "high"
        }
    }

    Component {
        id: notice

        Caption {
            padding: Theme.tight
            text: root.text
            horizontalAlignment: Text.AlignHCenter
            wrapMode: Text.Wrap
            color: root.model.status === "failed" ? Theme.danger : Theme.faint
        }
    }
}
