pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../state"

// Gets a sheet the keyboard where the compositor does not hand it over: sway while an app has it,
// and any compositor after a request for consent. The sheet then holds it until a press elsewhere.
Scope {
    id: root

    required property bool hasKeyboard
    property bool isHeld: false
    property bool hadKeyboard: false

    // The compositor's chance to do it by itself.
    Timer {
        id: patience

        interval: 100
        onTriggered: root.isHeld = root.isHeld || (!root.hasKeyboard && !Shell.isPhone)
    }

    Connections {
        function onWanted(): void {
            patience.restart();
        }

        function onIsAskingChanged(): void {
            if (Shell.isAsking)
                root.hadKeyboard = root.hasKeyboard || patience.running;
            else if (root.hadKeyboard)
                patience.restart();
        }

        target: Shell
    }

    Variants {
        model: root.isHeld && Shell.sheet !== "" ? Quickshell.screens : []

        PanelWindow {
            required property ShellScreen modelData

            screen: modelData
            anchors { top: true; bottom: true; left: true; right: true }
            exclusiveZone: 0
            color: "transparent"
            WlrLayershell.namespace: "souveraine-elsewhere"

            MouseArea {
                anchors.fill: parent
                acceptedButtons: Qt.AllButtons
                onClicked: root.isHeld = false
            }
        }
    }
}
