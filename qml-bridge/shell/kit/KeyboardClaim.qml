pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../state"

// Takes the keyboard focus for a sheet when the compositor does not give it. That happens under sway while an
// app has the focus, and under any compositor after a consent request. The sheet then keeps the focus until
// the user turns to something else. A transparent window on each screen detects a click or the wheel.
Scope {
    id: root

    required property bool hasKeyboard
    required property bool hasPointer
    // A sheet beside apps gives the focus up when the pointer moves elsewhere or another window is focused, so
    // that the first click or turn of the wheel reaches the app. Any other sheet closes at a click elsewhere.
    property bool isBesideApps: false
    // The pointer is on a popup of the shell. Answering that is not turning to an app.
    property bool isOnPopup: false
    property bool isHeld: false
    readonly property bool isExclusive: isHeld && !letGo.running
    property bool hadPointer: false
    readonly property Toplevel active: ToplevelManager.activeToplevel
    // The window that had the focus last. None is active while the sheet has it.
    property Toplevel lastActive: null
    property bool hadKeyboard: false
    // Whenever any layer comes or goes, such as a notification, sway moves a focus that is not held to an app.
    readonly property bool isAtRisk: hasKeyboard && hasPointer && Shell.sheet !== "" && ToplevelManager.toplevels.values.length > 0 && Boolean(Quickshell.env("SWAYSOCK"))

    function hold(): void {
        hadPointer = hasPointer;
        if (isHeld || Shell.isPhone)
            return;
        // The windows below are such layers, so they wait until the hold has reached sway.
        graceTimer.restart();
        focusCheck.restart();
        isHeld = true;
    }

    onIsAtRiskChanged: isAtRisk && hold()
    onIsOnPopupChanged: isOnPopup && (hasKeyboard || passing.running) && hold()
    onIsHeldChanged: hadPointer = hasPointer
    onHasKeyboardChanged: hasKeyboard || passing.restart()
    onHasPointerChanged: hadPointer = hadPointer || hasPointer
    onActiveChanged: {
        if (active && lastActive && active !== lastActive && isBesideApps)
            isHeld = false;
        lastActive = active ?? lastActive;
    }

    // Runs while the pointer may only be passing over an app, on its way to a popup.
    Timer { id: passing; interval: 3000 }

    // Qt can miss a focus that returns just after it left, and the sheet would then hold keys that it ignores.
    // Letting go for a moment makes the compositor send the focus again.
    Timer { id: focusCheck; interval: 500; onTriggered: root.isHeld && !root.hasKeyboard && letGo.restart() }
    Timer { id: letGo; interval: 100 }

    // Gives the compositor time to focus the sheet by itself.
    Timer {
        id: graceTimer

        interval: 100
        running: true
        onTriggered: root.isHeld = root.isHeld || (!root.hasKeyboard && !Shell.isPhone)
    }

    Connections {
        function onWanted(): void {
            root.hadPointer = root.hasPointer;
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
        model: ((root.isHeld && !graceTimer.running) || !(root.isBesideApps || Shell.isPhone)) && Shell.sheet !== "" ? Quickshell.screens : []

        PanelWindow {
            required property ShellScreen modelData

            screen: modelData
            anchors { top: true; bottom: true; left: true; right: true }
            exclusiveZone: 0
            color: "transparent"
            WlrLayershell.namespace: "souveraine-elsewhere"

            MouseArea {
                // Where the pointer was first seen. A nudge of the mouse must not send the next words to an app.
                property var origin: null

                function notice(): void {
                    origin = origin ?? { x: mouseX, y: mouseY };
                    if (root.hadPointer || Math.hypot(mouseX - origin.x, mouseY - origin.y) > Theme.finger)
                        root.isHeld = false;
                }

                anchors.fill: parent
                hoverEnabled: root.isBesideApps
                acceptedButtons: Qt.AllButtons
                onClicked: root.isBesideApps ? root.isHeld = false : Shell.close()
                onWheel: root.isHeld = root.isHeld && !root.isBesideApps
                onEntered: pressed || notice()
                onPositionChanged: pressed || notice()
            }
        }
    }
}
