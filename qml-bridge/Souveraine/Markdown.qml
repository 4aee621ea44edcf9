pragma ComponentBehavior: Bound

import QtQuick

// Shows a model's Markdown, without images or raw HTML. Give it a width. As `source` grows, only
// its last block is laid out again, so a long reply costs no more for each word than a short one.
Column {
    id: root

    property string source
    property color color: "black"
    property color linkColor: color
    property color selectionColor: "lightblue"
    property font font: Qt.font({ pixelSize: 14 })
    property string codeFamily: "monospace"
    // Shows a block of code. Its parent is a `MarkdownBlock`.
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

        // Prose is cut at the first paragraph's end after this many characters.
        readonly property int enough: 800
        // The source up to the last block, which alone can still change.
        property string settled

        function update(): void {
            const goesOn = settled !== "" && root.source.startsWith(settled) && /\S/.test(root.source.slice(settled.length));
            const from = goesOn ? settled.length : 0;
            const first = goesOn ? Math.max(count - 1, 0) : 0;
            const found = split(root.source.slice(from));
            found.forEach((block, index) => set(first + index, { body: block.lines.join("\n"), isCode: block.fence !== "", language: block.language }));
            if (count > first + found.length)
                remove(first + found.length, count - first - found.length);
            settled = found.length > 0 ? root.source.slice(0, from + found[found.length - 1].start) : "";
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
                    if (block ? previous === "" && /^\S/.test(line) && offset - block.start > enough : line.trim() !== "")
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
