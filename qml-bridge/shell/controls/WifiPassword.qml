pragma ComponentBehavior: Bound

import QtQuick
import "../kit"
import "../state"

// Asks for a network's password, and takes the focus when it appears. `Field` cannot hide its text.
TextInput {
    id: root

    height: Theme.target + Theme.gap
    leftPadding: Theme.padding
    rightPadding: join.width + eye.width + Theme.gap
    verticalAlignment: TextInput.AlignVCenter
    activeFocusOnTab: true
    clip: true
    maximumLength: 256
    echoMode: eye.Accessible.checked ? TextInput.Normal : TextInput.Password
    inputMethodHints: Qt.ImhSensitiveData | Qt.ImhNoPredictiveText | Qt.ImhNoAutoUppercase
    passwordCharacter: "•"
    color: Theme.ink
    font { family: Theme.family; pixelSize: Theme.regular }
    // Qt's own caret blinks, which would draw two frames a second.
    cursorDelegate: Rectangle { width: 2; visible: root.activeFocus; color: Theme.accent }
    onCursorVisibleChanged: cursorVisible = false
    onActiveFocusChanged: activeFocus && (OnScreenKeyboard.field = root)
    Accessible.name: "Password"
    // Later, so that the list has made room and can scroll to it.
    Component.onCompleted: Qt.callLater(forceActiveFocus)

    Rectangle { anchors.fill: parent; z: -1; radius: height / 2; color: Theme.card; border.color: root.activeFocus ? Theme.accent : Theme.line }

    Label { x: Theme.padding + 3; anchors.verticalCenter: parent.verticalCenter; visible: root.length === 0; text: "Password"; color: Theme.faint }

    Button { id: eye; anchors { right: join.left; top: join.top } icon: "eye"; name: "Show the password"; onClicked: Accessible.checked = !Accessible.checked }

    Button { id: join; anchors { right: parent.right; margins: Theme.tight; top: parent.top } text: "Join"; kind: "primary"; onClicked: root.accepted() }
}
