pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../state"

// Takes the keyboard focus for a sheet when the compositor does not give it. That happens under sway while an
// app has the focus, and under any compositor after a consent request. The sheet then keeps the focus until
// the user clicks elsewhere, which a transparent window on each screen detects.
Scope {
    id: root

    required property bool hasKeyboard
    property bool isHeld: false
    property bool hadKeyboard: false

    // Gives the compositor time to focus the sheet by itself.
    Timer {
        id: graceTimer

        interval: 100
        onTriggered: root.isHeld = root.isHeld || (!root.hasKeyboard && !Shell.isPhone)
    }

    Connections {
        function onWanted(): void {
            graceTimer.restart();
        }

        function onIsAskingChanged(): void {
            if (Shell.isAsking)
                root.hadKeyboard = root.hasKeyboard || graceTimer.running;
            else if (root.hadKeyboard)
                graceTimer.restart();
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
