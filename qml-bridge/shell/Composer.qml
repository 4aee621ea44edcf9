import QtQuick
import "../Souveraine"

// Where the person types. Text that the service did not take comes back into the field.
Rectangle {
    id: root

    // Why the last message was not sent, or empty.
    property string failure

    signal dismissed

    function send(): void {
        const message = field.text.trim();
        if (message === "")
            return;
        field.clear();
        Agent.send(message, error => {
            failure = error;
            if (error)
                field.insert(0, field.length > 0 ? message + "\n" : message);
        });
    }

    implicitHeight: Math.max(Theme.target, Math.min(field.implicitHeight, 160))
    radius: Theme.target / 2
    color: Theme.backdrop
    border.color: field.activeFocus ? Theme.accent : Theme.outline

    Connections {
        function onOnlineChanged(): void {
            root.failure = "";
        }

        target: Bridge
    }

    Flickable {
        id: scroller

        anchors { fill: parent; leftMargin: Theme.padding; rightMargin: button.width + Theme.padding }
        contentHeight: field.implicitHeight
        clip: true

        TextEdit {
            id: field

            width: parent.width
            topPadding: 13
            bottomPadding: 13
            focus: true
            wrapMode: TextEdit.Wrap
            textFormat: TextEdit.PlainText
            color: Theme.ink
            selectionColor: Theme.accent
            selectedTextColor: Theme.accentInk
            font.pixelSize: Theme.regular
            Accessible.name: "Message"
            onCursorRectangleChanged: scroller.contentY = Math.max(0, cursorRectangle.bottom + bottomPadding - scroller.height)
            Keys.onPressed: event => {
                const isEnter = event.key === Qt.Key_Return || event.key === Qt.Key_Enter;
                event.accepted = true;
                if (isEnter && !(event.modifiers & Qt.ShiftModifier))
                    root.send();
                else if (event.key === Qt.Key_Escape && Agent.busy)
                    Agent.raiseHand();
                else if (event.key === Qt.Key_Escape)
                    root.dismissed();
                else if (event.matches(StandardKey.Copy) && selectedText === "" && Agent.busy)
                    Agent.stop();
                else
                    event.accepted = false;
            }

            Label {
                y: field.topPadding
                visible: field.length === 0 && field.preeditText === ""
                text: Agent.busy ? "Add something" : "Say something"
                color: Theme.faint
                opacity: 0.7
            }
        }
    }

    Button {
        id: button

        anchors { right: parent.right; bottom: parent.bottom; rightMargin: 6 }
        text: "Send"
        isPrimary: enabled
        enabled: field.length > 0
        onClicked: root.send()
    }
}
