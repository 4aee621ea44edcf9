pragma ComponentBehavior: Bound

import QtQuick

// Read-only text in a `TextColumn`. Set `content` instead of `text`, so that the selection survives a change.
TextEdit {
    id: root

    property string content
    // What to copy while all of it is selected, if not the text as it is shown.
    property string whole
    // Words to highlight, in lower case.
    property list<string> marks
    property color markColor: "#66ffc857"
    // The boxes of the first 50 places of each marked word, from the top down. They move with the layout.
    readonly property var markBoxes: marks.length > 0 && text !== "" && contentWidth * contentHeight > 0 ? findMarks() : []

    function findMarks(): var {
        // Lowering İ would make the text longer, and shift the positions after it.
        const shown = getText(0, length).replace(/İ/g, "i").toLowerCase();
        const boxes = [];
        for (const word of marks) {
            for (let at = shown.indexOf(word), count = 0; at >= 0 && count < 50; at = shown.indexOf(word, at + word.length), count++)
                boxes.push(boxBetween(positionToRectangle(at), positionToRectangle(at + word.length)));
        }
        return boxes.sort((a, b) => a.y - b.y);
    }

    function boxBetween(start: rect, end: rect): var {
        const endX = end.y === start.y ? end.x : contentWidth;
        return { x: Math.min(start.x, endX), y: start.y, width: Math.abs(endX - start.x), height: start.height };
    }

    // The selection as plain text. Qt has characters of its own for breaks and for the edges of table cells.
    function copied(): string {
        if (whole !== "" && selectionEnd - selectionStart === length)
            return whole;
        return selectedText.replace(/[\u2028\u2029\ufdd1]/g, "\n").replace(/\ufdd0/g, "\t");
    }

    textFormat: TextEdit.PlainText
    wrapMode: TextEdit.Wrap
    readOnly: true
    activeFocusOnPress: false
    activeFocusOnTab: false
    persistentSelection: true
    onContentChanged: {
        // The anchor is kept even if nothing is selected yet, because a drag may have just begun there.
        const [anchor, cursor] = [cursorPosition === selectionStart ? selectionEnd : selectionStart, cursorPosition];
        const isFirst = length === 0;
        text = content;
        if (!isFirst)
            select(Math.min(anchor, length), Math.min(cursor, length));
    }

    Repeater {
        model: root.markBoxes

        Rectangle {
            required property var modelData

            x: modelData.x - 1
            y: modelData.y
            z: -1
            width: modelData.width + 2
            height: modelData.height
            radius: 3
            color: root.markColor
            Accessible.name: "Match"
        }
    }

    HoverHandler {
        cursorShape: root.hoveredLink ? Qt.PointingHandCursor : Qt.IBeamCursor
    }
}
