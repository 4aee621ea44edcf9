pragma ComponentBehavior: Bound

import QtQuick
import "../kit"
import "../state"

// A tool call and how it came out. Pressed, it shows exactly what went in and what came back.
Disclosure {
    id: root

    property string method
    property string args
    property string status
    property string outcome
    property string action
    property alias pictures: thumbnails.pictures
    // If set, it replaces the summary of the arguments.
    property string summary

    readonly property bool isBad: status === "refused" || status === "failed"
    readonly property string gist: Words.gist(method, args)
    readonly property string reason: Words.sentence(outcome.slice(0, 300))

    details: Column {
        spacing: Theme.tight

        CodeBlock {
            width: parent.width
            language: root.method
            text: Words.cut(root.args)
        }

        CodeBlock {
            width: parent.width
            visible: text !== ""
            language: "result"
            text: Words.cut(root.outcome)
        }
    }

    Choice {
        icon: Words.icon(root.method)
        iconColor: root.isBad ? Theme.danger : Theme.accent
        title: Words.title(root.method)
        subtitle: root.isBad ? `${root.gist.slice(0, 40)}${root.gist.length > 40 ? "…" : ""}\n${root.reason}`.trim() : root.summary || root.gist
        subtitleLines: root.isBad || root.summary !== "" ? 4 : 1
        onClicked: root.isOpen = !root.isOpen

        Verdict {
            status: root.status
            action: root.action
            what: Words.title(root.method)
        }
    }

    Thumbnails {
        id: thumbnails

        width: parent.width
        padding: Theme.inset
        topPadding: 0
    }
}
