pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// One row of a `Transcript`.
Loader {
    id: root

    required property int index
    required property string kind
    required property string entry
    required property string text
    required property string detail
    required property var model
    readonly property bool isFound: entry !== "" && entry === Reading.hit
    readonly property list<string> marks: isFound ? Reading.words : []
    readonly property bool isNewest: index === Agent.transcript.count - 1 && !Agent.busy
    // The text of a message or a reply, and otherwise null.
    readonly property TextColumn column: (item as Speech)?.column ?? null

    signal unfolded
    signal selecting

    height: Math.ceil(implicitHeight)
    sourceComponent: ({ user: userMessage, assistant: assistantMessage, reasoning: reasoningMessage, call: call, reflex: call, outside: outside, thought: thought })[kind] ?? notice

    Rectangle {
        anchors { fill: parent; margins: -Theme.tight }
        z: -1
        // A hit by meaning may have none of the words.
        visible: root.isFound && !(root.column?.firstMark() >= 0)
        radius: Theme.radius
        color: "transparent"
        border.color: Theme.accent
    }

    readonly property Component userMessage: Speech {
        row: root.index
        text: root.text
        isReply: false
        column: bubble.column

        Bubble {
            id: bubble

            width: parent.width
            text: root.text
            marks: root.marks
            // A search hit may be in the folded part.
            isUnfolded: Reading.unfolded.includes(root.entry) !== root.isFound
            column.onSelecting: root.selecting()
            onFoldToggled: {
                root.unfolded();
                Reading.toggleFold(root.entry);
            }
        }
    }

    readonly property Component assistantMessage: Speech {
        row: root.index
        text: root.text
        isReply: true
        isNewest: root.isNewest
        column: document

        Document {
            id: document

            x: Theme.tight
            width: parent.width - Theme.gap
            topPadding: Theme.tight
            source: root.text
            marks: root.marks
            onSelecting: root.selecting()
        }
    }

    readonly property Component reasoningMessage: Reasoning {
        text: root.text
        onIsOpenChanged: root.unfolded()
    }

    // Only a reflex has the words that set it off.
    readonly property Component call: Column {
        spacing: Theme.gap

        Loader {
            width: parent.width
            active: Boolean(root.model.said)
            sourceComponent: Bubble { text: root.model.said ?? "" }
        }

        CallCard {
            width: parent.width
            method: root.text
            args: root.detail
            status: root.model.status ?? ""
            outcome: root.model.outcome ?? ""
            summary: root.kind === "reflex" ? outcome : ""
            pictures: root.model.pictures ?? ""
            action: root.model.action ?? ""
            onIsOpenChanged: root.unfolded()
        }
    }

    readonly property Component outside: Outside {
        source: root.text
        pictures: root.model.pictures ?? ""
    }

    readonly property Component thought: Thought {
        text: root.text
        source: root.detail
        isUrgent: root.model.status === "high"
    }

    readonly property Component notice: Note {
        padding: Theme.tight
        text: root.text
        horizontalAlignment: Text.AlignHCenter
        color: root.model.status === "failed" ? Theme.danger : Theme.faint
    }
}
