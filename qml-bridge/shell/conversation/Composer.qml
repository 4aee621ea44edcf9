import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"
import "../voice"

// The input field for messages.
Field {
    id: root

    // Puts the user's last message, or the words of the last reflex, into the field.
    function recall(): void {
        const row = Agent.transcript.get(Agent.transcript.findLast(it => it.kind === "user" || it.said !== ""));
        Draft.text = row?.said || (row?.text ?? "");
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
        } else if (event.key === Qt.Key_Up && text === "") {
            event.accepted = true;
            recall();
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
