pragma ComponentBehavior: Bound

import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"

// Shows `VoiceLine` below the bar while the conversation, which has its own, is not on the screen. It takes
// neither keys nor clicks.
LazyLoader {
    active: Protocols.hasLayerShell && Flash.exists && !Shell.hasComposer && !Shell.mustHide && !Capture.needsClearScreen

    PanelWindow {
        anchors.top: true
        implicitWidth: Math.min(380, screen?.width ?? Infinity)
        implicitHeight: line.height + Theme.padding
        exclusiveZone: 0
        color: "transparent"
        mask: Region {}
        // Above a fullscreen app, but never above a consent request.
        WlrLayershell.layer: Shell.isAsking ? WlrLayer.Top : WlrLayer.Overlay
        WlrLayershell.namespace: "souveraine-overlay"
        WlrLayershell.keyboardFocus: WlrKeyboardFocus.None

        VoiceLine {
            id: line

            anchors { left: parent.left; right: parent.right; top: parent.top; margins: Theme.gap }
            height: Math.max(implicitHeight, Theme.finger + Theme.gap)
            fill: Theme.panel
            edge: isBad ? Theme.danger : Theme.edge
        }
    }
}
