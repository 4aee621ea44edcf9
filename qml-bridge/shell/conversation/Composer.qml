import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// The input field for messages.
Field {
    id: root

    signal sent

    function send(): void {
        const message = text.trim();
        if (message === "")
            return;
        Shell.draft = "";
        Shell.send(message);
        sent();
    }

    placeholder: Agent.busy ? "Add something" : "Say something"
    isMultiline: true
    rightPadding: button.width + Theme.gap
    edit.focus: true
    onTextChanged: Shell.draft = text
    onAccepted: {
        // An on-screen keyboard may not have committed the last word yet.
        InputMethod.commit();
        send();
    }
    Component.onCompleted: {
        text = Shell.draft;
        focusEnd();
    }

    Connections {
        function onDraftChanged(): void {
            if (root.text === Shell.draft)
                return;
            root.text = Shell.draft;
            root.focusEnd();
        }

        target: Shell
    }

    Button {
        id: button

        anchors { right: parent.right; bottom: parent.bottom; margins: Theme.tight }
        icon: "send"
        name: "Send"
        kind: enabled ? "primary" : "plain"
        enabled: root.text.trim() !== "" || root.edit.preeditText !== ""
        activeFocusOnTab: false
        onClicked: root.accepted()
    }
}
