import QtQuick
import Quickshell
import Quickshell.Wayland
import "../kit"
import "../wallpaper"

// The window behind all others.
PanelWindow {
    required property ShellScreen modelData

    screen: modelData
    anchors { top: true; bottom: true; left: true; right: true }
    color: Theme.ground
    exclusionMode: ExclusionMode.Ignore
    WlrLayershell.layer: WlrLayer.Background
    WlrLayershell.namespace: "souveraine-backdrop"

    Wallpaper { anchors.fill: parent; hasClock: true }
}
