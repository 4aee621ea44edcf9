import QtQuick
import "../kit"

// The lock's input. It shakes when PAM refuses.
Rectangle {
    id: root

    required property Authenticator auth
    readonly property bool isWrong: auth.failure !== ""

    function read(event: KeyEvent): void {
        auth.watchCapsLock(event);
        if (event.key === Qt.Key_Escape)
            auth.entry = "";
        // The clipboard is private, and the focus has nowhere else to go.
        event.accepted = event.matches(StandardKey.Paste) || [Qt.Key_Escape, Qt.Key_Tab, Qt.Key_Backtab].includes(event.key);
    }

    function hideCaret(): void {
        input.cursorVisible = false;
    }

    implicitHeight: 52
    radius: height / 2
    color: Theme.panel
    border { color: isWrong ? Theme.danger : input.length > 0 ? Theme.accent : Theme.edge; width: isWrong ? 2 : 1 }
    transform: Translate { id: shift }

    Icon {
        anchors { left: parent.left; leftMargin: Theme.padding; verticalCenter: parent.verticalCenter }
        name: "lock"
        color: root.isWrong ? Theme.danger : Theme.faint
    }

    TextInput {
        id: input

        anchors { fill: parent; leftMargin: root.height; rightMargin: root.height }
        focus: true
        clip: true
        text: root.auth.entry
        maximumLength: root.auth.maxLength
        echoMode: root.auth.isEchoed ? TextInput.Normal : TextInput.Password
        passwordCharacter: "●"
        passwordMaskDelay: 0
        horizontalAlignment: TextInput.AlignHCenter
        verticalAlignment: TextInput.AlignVCenter
        color: Theme.ink
        selectionColor: Theme.accent
        selectedTextColor: Theme.accentInk
        font { family: Theme.family; pixelSize: Theme.regular; letterSpacing: 3 }
        Accessible.role: Accessible.EditableText
        Accessible.name: root.auth.prompt || "Password"
        Keys.onPressed: event => root.read(event)
        onTextEdited: root.auth.entry = text
        onAccepted: root.auth.submit()
        // A blinking caret would draw frames all night.
        onCursorVisibleChanged: Qt.callLater(root.hideCaret)
    }

    Label {
        anchors.fill: input
        visible: input.length === 0
        text: root.auth.isChecking ? "Checking…" : input.Accessible.name
        color: Theme.faint
        horizontalAlignment: Text.AlignHCenter
        verticalAlignment: Text.AlignVCenter
    }

    // Keeps a middle click from pasting the selection.
    MouseArea {
        anchors.fill: input
        acceptedButtons: Qt.AllButtons
    }

    Button {
        anchors { right: parent.right; rightMargin: (root.height - height) / 2; verticalCenter: parent.verticalCenter }
        name: "Unlock"
        icon: "forward"
        kind: input.length > 0 ? "primary" : "plain"
        onClicked: root.auth.submit()
    }

    NumberAnimation {
        id: shake

        target: shift
        property: "x"
        from: Theme.wide
        to: 0
        duration: Theme.slow
        easing { type: Easing.OutElastic; period: 0.22 }
    }

    Connections {
        function onRefused(): void {
            shake.restart();
        }

        target: root.auth
    }
}
