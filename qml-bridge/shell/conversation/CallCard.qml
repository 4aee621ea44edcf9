pragma ComponentBehavior: Bound

import QtQuick
import "../kit"
import "../state"

// A tool call and how it came out. Pressed, it shows exactly what went in and what came back.
Rectangle {
    id: root

    property string method
    property string args
    property string status
    property string outcome
    property string action
    property bool isOpen: false

    readonly property bool isBad: status === "refused" || status === "failed"
    readonly property string reason: Words.sentence(outcome.slice(0, 300))

    // A tool's output can be as long as a file.
    function cut(text: string): string {
        return text.length > 4000 ? `${text.slice(0, 4000)}\n… and ${text.length - 4000} more characters` : text;
    }

    implicitHeight: column.implicitHeight
    radius: Theme.radius
    color: Theme.card

    Column {
        id: column

        width: parent.width

        Tile {
            width: parent.width
            radius: root.radius
            icon: Words.icon(root.method)
            iconColor: root.isBad ? Theme.danger : Theme.accent
            title: Words.title(root.method)
            subtitle: root.isBad ? root.reason : Words.gist(root.method, root.args)
            subtitleLines: root.isBad ? 3 : 1
            onClicked: root.isOpen = !root.isOpen

            Verdict {
                status: root.status
                action: root.action
                what: Words.title(root.method)
            }
        }

        Loader {
            x: Theme.gap
            width: parent.width - Theme.gap * 2
            active: root.isOpen
            visible: active
            sourceComponent: Column {
                spacing: Theme.tight
                bottomPadding: Theme.gap

                CodeBlock {
                    width: parent.width
                    language: root.method
                    text: root.cut(root.args)
                }

                CodeBlock {
                    width: parent.width
                    visible: text !== ""
                    language: "result"
                    text: root.cut(root.outcome)
                }
            }
        }
    }
}
