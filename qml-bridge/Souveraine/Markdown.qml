pragma ComponentBehavior: Bound

import QtQuick

// Shows a model's Markdown, without images or raw HTML. Set its width. As `source` grows, only the last block
// is laid out again, so the cost per word does not rise with the length of the reply.
TextColumn {
    id: root

    property string source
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
    onSourceChanged: blocks.update()

    ListModel {
        id: blocks

        // A block of prose ends at the first paragraph break after this many characters.
        readonly property int splitAfter: 800
        // The source and the number of the blocks that appended text cannot change.
        property string stablePrefix
        property int stableCount: 0

        function update(): void {
            const isAppend = stablePrefix !== "" && root.source.startsWith(stablePrefix) && /\S/.test(root.source.slice(stablePrefix.length));
            const from = isAppend ? stablePrefix.length : 0;
            const first = isAppend ? stableCount : 0;
            const found = split(root.source.slice(from));
            found.forEach((block, index) => set(first + index, { body: block.lines.join("\n"), isCode: block.fence !== "", language: block.language, columns: block.columns }));
            if (count > first + found.length)
                remove(first + found.length, count - first - found.length);
            // A line that is not whole yet may still turn out to belong to the block before it.
            const open = found[Math.max(found.length - 2, 0)];
            stablePrefix = open ? root.source.slice(0, from + open.start) : "";
            stableCount = first + Math.max(found.length - 2, 0);
        }

        // The number of columns if these lines begin a table, and otherwise 0.
        function countColumns(header: string, rule: string): int {
            if (!header.includes("|") || !rule.includes("|") || /^\s*(>|[-*+] |\d+[.)] )/.test(header))
                return 0;
            const cells = line => line.trim().replace(/\\\|/g, "").replace(/^\||\|$/g, "").split("|");
            const rules = cells(rule);
            return rules.every(it => /^:?-+:?$/.test(it.trim())) && rules.length === cells(header).length ? rules.length : 0;
        }

        function split(text: string): var {
            const found = [];
            let block = null, offset = 0, previous = "";
            const lines = text.split("\n");
            lines.forEach((line, index) => {
                const fence = /^(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/.exec(line);
                const begin = more => found.push(block = Object.assign({ start: offset, lines: [], fence: "", language: "", columns: 0 }, more));
                const columns = block?.fence || block?.columns ? 0 : countColumns(line, lines[index + 1] ?? "");
                if (block?.fence) {
                    if (fence?.[2].startsWith(block.fence) && fence[3] === "")
                        block = null;
                    else
                        block.lines.push(line.startsWith(block.indent) ? line.slice(block.indent.length) : line);
                } else if (fence) {
                    begin({ indent: fence[1], fence: fence[2], language: fence[3] });
                } else if (block?.columns && !line.includes("|")) {
                    block = null;
                    if (line.trim() !== "")
                        begin({ lines: [line] });
                } else if (columns > 0) {
                    begin({ columns: columns, lines: [line.trim()] });
                } else if (block?.columns) {
                    block.lines.push(line.trim());
                } else {
                    if (block ? previous === "" && /^\S/.test(line) && offset - block.start > splitAfter : line.trim() !== "")
                        begin({});
                    block?.lines.push(line);
                }
                offset += line.length + 1;
                previous = line;
            });
            return found;
        }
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
        source: (parent as MarkdownBlock)?.body ?? ""
    }

    readonly property Component table: Table {
        id: frame

        readonly property MarkdownBlock block: parent as MarkdownBlock

        prose: cells

        Styled {
            id: cells

            // The cells wrap between words, but not until the columns are 150 pixels wide on average.
            width: Math.max(frame.width, (frame.block?.columns ?? 0) * 150)
            wrapMode: TextEdit.WordWrap
            source: frame.block?.body ?? ""
            whole: source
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
