pragma ComponentBehavior: Bound

import QtQuick

// Shows a model's Markdown, without images or raw HTML. Set its width. As `source` grows, only the last block
// is laid out again, so the cost per word does not rise with the length of the reply.
Column {
    id: root

    property string source
    property color color: "black"
    property color linkColor: color
    property color selectionColor: "lightblue"
    property font font: Qt.font({ pixelSize: 14 })
    property string codeFamily: "monospace"
    // The component that shows a code block. Its parent is a `MarkdownBlock`.
    property Component code: TextEdit {
        text: (parent as MarkdownBlock)?.body ?? ""
        textFormat: TextEdit.PlainText
        wrapMode: TextEdit.Wrap
        readOnly: true
        color: root.color
        font.family: root.codeFamily
    }

    spacing: 10
    onSourceChanged: blocks.update()

    ListModel {
        id: blocks

        // A block of prose ends at the first paragraph break after this many characters.
        readonly property int splitAfter: 800
        // The source before the last block. Appended text can change only the last block.
        property string stablePrefix

        function update(): void {
            const isAppend = stablePrefix !== "" && root.source.startsWith(stablePrefix) && /\S/.test(root.source.slice(stablePrefix.length));
            const from = isAppend ? stablePrefix.length : 0;
            const first = isAppend ? Math.max(count - 1, 0) : 0;
            const found = split(root.source.slice(from));
            found.forEach((block, index) => set(first + index, { body: block.lines.join("\n"), isCode: block.fence !== "", language: block.language }));
            if (count > first + found.length)
                remove(first + found.length, count - first - found.length);
            stablePrefix = found.length > 0 ? root.source.slice(0, from + found[found.length - 1].start) : "";
        }

        function split(text: string): var {
            const found = [];
            let block = null, offset = 0, previous = "";
            for (const line of text.split("\n")) {
                const fence = /^(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/.exec(line);
                const begin = more => found.push(block = Object.assign({ start: offset, lines: [], fence: "", language: "" }, more));
                if (block?.fence) {
                    if (fence?.[2].startsWith(block.fence) && fence[3] === "")
                        block = null;
                    else
                        block.lines.push(line.startsWith(block.indent) ? line.slice(block.indent.length) : line);
                } else if (fence) {
                    begin({ indent: fence[1], fence: fence[2], language: fence[3] });
                } else {
                    if (block ? previous === "" && /^\S/.test(line) && offset - block.start > splitAfter : line.trim() !== "")
                        begin({});
                    block?.lines.push(line);
                }
                offset += line.length + 1;
                previous = line;
            }
            return found;
        }
    }

    Component {
        id: prose

        Prose {
            source: (parent as MarkdownBlock)?.body ?? ""
            color: root.color
            linkColor: root.linkColor
            selectionColor: root.selectionColor
            selectedTextColor: root.color
            font: root.font
            codeFamily: root.codeFamily
        }
    }

    Repeater {
        model: blocks

        MarkdownBlock {
            width: root.width
            height: Math.ceil(implicitHeight)
            sourceComponent: isCode ? root.code : prose
        }
    }
}
