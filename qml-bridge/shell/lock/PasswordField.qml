import QtQuick
import "../kit"

// The lock's input. It shakes when PAM refuses.
Rectangle {
    id: root

    readonly property bool isWrong: Authenticator.failure !== ""

    function hideCaret(): void {
        input.cursorVisible = false;
    }

    implicitHeight: 52
    radius: height / 2
    color: Theme.panel
    border { color: isWrong ? Theme.danger : input.length > 0 ? Theme.accent : Theme.edge; width: isWrong ? 2 : 1 }
    transform: Translate {
        NumberAnimation on x { running: root.isWrong; alwaysRunToEnd: true; from: 24; to: 0; duration: Theme.slow; easing.type: Easing.OutElastic }
    }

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
        text: Authenticator.entry
        maximumLength: Authenticator.maxLength
        echoMode: TextInput.Password
        passwordMaskDelay: 0
        horizontalAlignment: TextInput.AlignHCenter
        verticalAlignment: TextInput.AlignVCenter
        color: Theme.ink
        font { family: Theme.family; pixelSize: Theme.regular; letterSpacing: 3 }
        Accessible.name: Authenticator.prompt || "Password"
        // The focus stays here, so that no key of the password is lost.
        Keys.onPressed: event => event.accepted = [Qt.Key_Tab, Qt.Key_Backtab].includes(event.key)
        Keys.onEscapePressed: Authenticator.entry = ""
        onTextEdited: Authenticator.entry = text
        onAccepted: Authenticator.submit()
        // A blinking caret would draw frames all night.
        onCursorVisibleChanged: Qt.callLater(root.hideCaret)
    }

    Label {
        anchors.centerIn: parent
        width: Math.min(implicitWidth, input.width)
        visible: input.length === 0
        text: Authenticator.prompt || (Authenticator.active ? "Checking…" : "Password")
        color: Theme.faint
    }

    Button {
        anchors { right: parent.right; rightMargin: (root.height - height) / 2; verticalCenter: parent.verticalCenter }
        name: "Unlock"
        icon: "forward"
        kind: input.length > 0 ? "primary" : "plain"
        onClicked: Authenticator.submit()
    }
}
