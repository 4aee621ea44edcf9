pragma ComponentBehavior: Bound

import QtQuick

// Shows a model's Markdown, without images or raw HTML. Set its width. As `source` grows, only the last block
// is laid out again, so the cost per word does not rise with the length of the reply.
TextColumn {
    id: root

    property string source
    // Whether `source` is plain text instead of Markdown. Only its web addresses then become links.
    property bool isPlain: false
    // The width that plain text takes.
    property real textWidth: 0
    property color color: "black"
    property color linkColor: color
    property color selectionColor: "lightblue"
    property font font: Qt.font({ pixelSize: 14 })
    property string codeFamily: "monospace"
    // Words to highlight, in lower case.
    property list<string> marks
    // The component that shows a code block, in a `Selectable`. Its parent is a `MarkdownBlock`.
    property Component code: Selectable {
        content: (parent as MarkdownBlock)?.body ?? ""
        marks: root.marks
        color: root.color
        font.family: root.codeFamily
    }

    spacing: 10
    whole: source
    Component.onDestruction: Bridge.forget(blocks.call)

    ListModel {
        id: blocks

        readonly property var inputs: [root.source, Bridge.started]
        // The source of the last request. Only one is in flight at a time.
        property string sent
        property int call: 0

        // Plain text of about the right height, so that a list does not jump when the blocks arrive.
        function placeholder(): var {
            const escaped = root.source.replace(/&/g, "&amp;").replace(/</g, "&lt;");
            const html = root.isPlain ? escaped : `<p>${escaped.trim().replace(/\n\n+/g, "</p><p>").replace(/\n/g, "<br>")}</p>`;
            return { start: 0, body: root.source, html: html, isCode: false, language: "", columns: 0 };
        }

        function update(): void {
            if (sent === "" || !root.source.startsWith(sent)) {
                Bridge.forget(call);
                call = 0;
                sent = "";
                replace(0, 0, root.source === "" ? [] : [placeholder()]);
            }
            if (call !== 0 || sent === root.source || !Bridge.started)
                return;
            // A line that was not whole may turn out to belong to the block before the last.
            const kept = Math.max(count - 2, 0), from = kept > 0 ? get(kept).start : 0;
            sent = root.source;
            call = Bridge.request({ type: "blocks", text: sent.slice(from), plain: root.isPlain }, found => {
                call = 0;
                sent = found ? sent : "";
                if (found) {
                    replace(kept, from, found);
                    update();
                }
            });
        }

        function replace(kept: int, from: int, found: var): void {
            found.forEach((block, index) => set(kept + index, Object.assign(block, { start: from + block.start })));
            if (count > kept + found.length)
                remove(kept + found.length, count - kept - found.length);
        }

        onInputsChanged: update()
    }

    component Styled: Prose {
        color: root.color
        linkColor: root.linkColor
        selectionColor: root.selectionColor
        selectedTextColor: root.color
        font: root.font
        codeFamily: root.codeFamily
        marks: root.marks
    }

    readonly property Component prose: Styled {
        readonly property string inner: (parent as MarkdownBlock)?.html ?? ""

        html: root.isPlain ? `<div align="left">${inner}</div>` : inner
        onContentWidthChanged: root.textWidth = contentWidth
    }

    readonly property Component table: Sideways {
        id: frame

        readonly property MarkdownBlock block: parent as MarkdownBlock

        text: cells
        accent: root.linkColor
        Accessible.role: Accessible.Table

        Styled {
            id: cells

            // The cells wrap between words, but not until the columns are 150 pixels wide on average.
            width: Math.max(frame.width, (frame.block?.columns ?? 0) * 150)
            wrapMode: TextEdit.WordWrap
            html: frame.block?.html ?? ""
            whole: frame.block?.body ?? ""
        }
    }

    Repeater {
        model: blocks

        MarkdownBlock {
            width: root.width
            height: Math.ceil(implicitHeight)
            sourceComponent: isCode ? root.code : columns > 0 ? root.table : root.prose
        }
    }
}
