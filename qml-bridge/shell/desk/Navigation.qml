import QtQuick
import Quickshell
import "../kit"
import "../state"

// Takes the dock's place on a phone while an app is open.
Rectangle {
    id: root

    required property ShellScreen screen

    height: Theme.finger
    color: Theme.panel

    component Key: Button {
        width: Theme.finger + Theme.wide
        ink: Theme.ink
    }

    Row {
        anchors.centerIn: parent

        Key {
            icon: "windows"
            name: "Windows"
            onClicked: Shell.open("windows", root.screen)
        }

        Key {
            icon: "home"
            name: "Home"
            onClicked: Apps.isHome = true
        }

        Key {
            visible: Settings.isOn("launcher")
            icon: "apps"
            name: "All apps"
            onClicked: Shell.open("apps", root.screen)
        }
    }

    // Some apps never ask for the on-screen keyboard, and a terminal never lets it go.
    Button {
        anchors { right: parent.right; rightMargin: Theme.gap }
        visible: OnScreenKeyboard.exists
        icon: "keyboard"
        name: "Keyboard"
        onClicked: OnScreenKeyboard.show(!OnScreenKeyboard.isUp)
    }
}
