import QtQuick
import Quickshell
import Quickshell.Wayland

Variants {
    model: Quickshell.screens

    PanelWindow {
        required property ShellScreen modelData

        screen: modelData
        anchors { top: true; bottom: true; left: true; right: true }
        exclusionMode: ExclusionMode.Ignore
        WlrLayershell.layer: WlrLayer.Background
        WlrLayershell.namespace: "souveraine-backdrop"

        Rectangle {
            anchors.fill: parent
            gradient: Gradient {
                GradientStop { position: 0.15; color: Theme.backdrop }
                GradientStop { position: 1; color: Theme.glow }
            }
        }
    }
}
