import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"
import "../voice"

// The input field for messages.
Field {
    id: root

    // The message that Up has put into the field: its text, and its row in the transcript.
    property string recalled
    property int recalledRow: -1

    // Steps through the user's earlier messages, unless that would replace something typed. Returns whether it
    // used the key.
    function recall(step: int): bool {
        const isBrowsing = text !== "" && text === recalled && edit.cursorPosition === edit.length;
        if (!isBrowsing && (text !== "" || step > 0))
            return false;
        const rows = Agent.transcript;
        const wordsAt = row => row < 0 || row >= rows.count ? "" : rows.get(row).kind === "user" ? rows.get(row).text : rows.get(row).said;
        let row = (isBrowsing ? recalledRow : rows.count) + step;
        while (row >= 0 && row < rows.count && ["", text].includes(wordsAt(row)))
            row += step;
        if (row < 0)
            return isBrowsing;
        recalledRow = row;
        text = wordsAt(row);
        recalled = text;
        focusEnd();
        return true;
    }

    function paste(): void {
        const position = edit.selectionStart;
        const after = edit.length - edit.selectionEnd;
        const before = text;
        edit.paste();
        Draft.paste(text === before ? "" : text.slice(position, edit.length - after), position);
    }

    placeholder: Draft.attachments.pending > 0 ? "Attaching…" : Agent.busy ? "Add something" : "Say something"
    isMultiline: true
    rightPadding: buttons.width + Theme.gap
    edit.focus: true
    onTextChanged: Draft.text = text
    onKeyPressed: event => {
        // A Backspace that is held down to clear the text must not go on to drop the attachments.
        const isDrop = event.key === Qt.Key_Backspace && !event.isAutoRepeat && text === "";
        if (event.matches(StandardKey.Paste)) {
            event.accepted = true;
            paste();
        } else if ((event.key === Qt.Key_Up || event.key === Qt.Key_Down) && event.modifiers === Qt.NoModifier) {
            event.accepted = recall(event.key === Qt.Key_Up ? -1 : 1);
        } else if (isDrop) {
            Draft.attachments.remove(Draft.attachments.all.length - 1);
        }
    }
    onAccepted: {
        // An on-screen keyboard may not have committed the last word yet.
        InputMethod.commit();
        Draft.send();
    }
    Component.onCompleted: {
        text = Draft.text;
        focusEnd();
    }

    Connections {
        function onTextChanged(): void {
            if (root.text === Draft.text)
                return;
            root.text = Draft.text;
            root.focusEnd();
        }

        target: Draft
    }

    Row {
        id: buttons

        anchors { right: parent.right; bottom: parent.bottom; margins: Theme.tight }

        TalkButton {}

        Button {
            icon: "send"
            name: "Send"
            kind: enabled ? "primary" : "plain"
            enabled: !Draft.isEmpty || root.edit.preeditText !== ""
            activeFocusOnTab: false
            onClicked: root.accepted()
        }
    }
}
