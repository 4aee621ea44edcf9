pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// The diff of one commit, and a button that reverts it.
Scroller {
    id: root

    required property string commit
    readonly property int maxLines: 400
    // The lines to show. The diff's headers are dropped, except for the name of each file.
    readonly property var lines: {
        let isInHunk = false;
        return (diff.value ?? "").split("\n").map(line => {
            const file = /^diff --git .* "?b\/(.*?)"?$/.exec(line)?.[1];
            isInHunk = !file && (isInHunk || line.startsWith("@@"));
            return file ? { mark: "file", text: file } : isInHunk && /^[-+ ]/.test(line) ? { mark: line[0], text: line.slice(1) } : null;
        }).filter(Boolean);
    }
    readonly property var changes: Memory.changes
    property bool isReverting: false

    signal reverted

    sidePadding: Theme.padding
    onChangesChanged: isReverting && reverted()

    Query {
        id: diff

        method: "Memory1.Diff"
        args: [root.commit]
    }

    Repeater {
        model: root.lines.slice(0, root.maxLines)

        Rectangle {
            id: line

            required property var modelData
            readonly property bool isFile: modelData.mark === "file"
            readonly property color tint: ({ "+": Theme.accent, "-": Theme.danger })[modelData.mark] ?? Theme.faint

            width: parent?.width ?? 0
            height: words.implicitHeight
            color: modelData.mark === "+" || modelData.mark === "-" ? Qt.alpha(tint, 0.1) : "transparent"

            Label {
                x: Theme.gap
                y: words.topPadding
                text: line.isFile ? "" : line.modelData.mark
                color: line.tint
                font: words.font
            }

            Label {
                id: words

                width: parent.width
                padding: line.isFile ? Theme.gap : 3
                leftPadding: line.isFile ? Theme.tight : Theme.wide
                text: line.modelData.text
                wrapMode: Text.Wrap
                color: line.isFile ? Theme.accent : line.modelData.mark === "+" ? Theme.ink : Theme.faint
                font.family: line.isFile ? Theme.family : Theme.codeFamily
                font.pixelSize: Theme.caption
                font.weight: line.isFile ? Font.DemiBold : Font.Normal
            }
        }
    }

    Note {
        visible: true // Empty, it is the gap above the button.
        padding: Theme.tight
        text: diff.error || (root.lines.length > root.maxLines ? `… and ${root.lines.length - root.maxLines} more lines` : "")
    }

    Button {
        icon: "undo"
        text: "Revert this change"
        kind: "tonal"
        onClicked: {
            root.isReverting = true;
            Memory.revert(root.commit, Shell.complain);
        }
    }
}
