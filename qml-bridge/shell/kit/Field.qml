import QtQuick
import "../state"

// A text input. It grows to a few lines, and then scrolls.
Rectangle {
    id: root

    property alias text: edit.text
    readonly property alias edit: edit
    property string placeholder
    property string icon
    // Whether Shift-Enter breaks the line.
    property bool isMultiline: false
    property real maximumHeight: 160
    // Room for buttons at the right.
    property real rightPadding: Theme.padding

    signal accepted
    // Emitted before the field handles a key. Accept the event to stop the field from handling it.
    signal keyPressed(event: KeyEvent)

    function focusEnd(): void {
        edit.forceActiveFocus();
        edit.cursorPosition = edit.length;
    }

    function hideCaret(): void {
        edit.cursorVisible = false;
    }

    function read(event: KeyEvent): void {
        event.accepted = false;
        keyPressed(event);
        if (event.accepted)
            return;
        const isEnter = event.key === Qt.Key_Return || event.key === Qt.Key_Enter;
        if (isEnter && isMultiline && event.modifiers & Qt.ShiftModifier)
            edit.insert(edit.cursorPosition, "\n");
        else if (isEnter)
            accepted();
        else if (event.key === Qt.Key_Tab || event.key === Qt.Key_Backtab)
            edit.nextItemInFocusChain(event.key === Qt.Key_Tab).forceActiveFocus(Qt.TabFocusReason);
        else
            return;
        event.accepted = true;
    }

    implicitHeight: Math.min(edit.implicitHeight, Math.max(maximumHeight, edit.minimumHeight))
    radius: edit.minimumHeight / 2
    color: Theme.card
    border.color: edit.activeFocus ? Qt.alpha(Theme.accent, 0.6) : Theme.line

    FontMetrics {
        id: metrics

        font: edit.font
    }

    Icon {
        x: Theme.inset + 2
        y: (edit.minimumHeight - height) / 2
        visible: root.icon !== ""
        name: root.icon
        size: 18
        color: Theme.faint
    }

    Flickable {
        id: scroller

        anchors { fill: parent; leftMargin: root.icon === "" ? Theme.padding : 40; rightMargin: root.rightPadding }
        contentHeight: edit.implicitHeight
        boundsBehavior: Flickable.StopAtBounds
        clip: true

        TextEdit {
            id: edit

            readonly property int minimumHeight: Theme.target + Theme.gap

            width: scroller.width
            topPadding: (minimumHeight - Math.ceil(metrics.height)) / 2
            bottomPadding: topPadding
            activeFocusOnTab: true
            wrapMode: TextEdit.Wrap
            textFormat: TextEdit.PlainText
            color: Theme.ink
            selectionColor: Theme.accent
            selectedTextColor: Theme.accentInk
            font.family: Theme.family
            font.pixelSize: Theme.regular
            Accessible.role: Accessible.EditableText
            Accessible.name: root.placeholder
            Keys.onPressed: event => root.read(event)
            onActiveFocusChanged: activeFocus && (OnScreenKeyboard.field = edit)
            // Qt's blinking caret would draw two frames a second for ever, so hide it and draw a static one.
            onCursorVisibleChanged: Qt.callLater(root.hideCaret)
            onCursorRectangleChanged: {
                const minimumY = cursorRectangle.bottom + bottomPadding - scroller.height;
                scroller.contentY = Math.max(0, minimumY, Math.min(scroller.contentY, cursorRectangle.top - topPadding));
            }

            Label {
                x: 3
                y: edit.topPadding
                width: edit.width - x
                visible: edit.length === 0 && edit.preeditText === ""
                text: root.placeholder
                color: Theme.faint
            }

            Rectangle {
                x: edit.cursorRectangle.x
                y: edit.cursorRectangle.y
                width: 2
                height: edit.cursorRectangle.height
                visible: edit.activeFocus
                color: Theme.accent
            }
        }
    }
}
