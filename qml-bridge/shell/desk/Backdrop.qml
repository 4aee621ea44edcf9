import QtQuick
import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"
import "../wallpaper"

// The window behind all others: the wallpaper, and the reason if it cannot be shown.
PanelWindow {
    id: root

    required property ShellScreen modelData

    screen: modelData
    anchors { top: true; bottom: true; left: true; right: true }
    color: Theme.ground
    exclusionMode: ExclusionMode.Ignore
    WlrLayershell.layer: WlrLayer.Background
    WlrLayershell.namespace: "souveraine-backdrop"

    Wallpaper {
        anchors.fill: parent
        hasClock: true
    }

    Tile {
        anchors.centerIn: parent
        width: Math.min(440, root.width - Theme.wide)
        visible: Wallpapers.fault !== "" && !Shell.mustHide
        icon: "picture"
        title: Wallpapers.fault
        titleLines: 4
        fill: Theme.panel
        edge: Theme.edge
        radius: Theme.radius
        onClicked: Shell.open("settings", root.modelData)
    }
}
