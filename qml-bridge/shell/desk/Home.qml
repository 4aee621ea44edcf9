import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"
import "../wallpaper"

// The phone's home screen. Neither phoc nor sway can minimize a window, so this draws the wallpaper over them.
PanelWindow {
    id: root

    anchors { top: true; bottom: true; left: true; right: true }
    exclusiveZone: 0
    WlrLayershell.namespace: "souveraine-home"
    // Takes the focus from the app, which lowers the on-screen keyboard.
    WlrLayershell.keyboardFocus: WlrKeyboardFocus.Exclusive

    // In line with the backdrop, which shows behind the bar and the dock.
    Wallpaper {
        y: Settings.isOn("bar") ? -Theme.finger : 0
        width: root.width
        height: root.screen?.height ?? root.height
        hasClock: true
    }
}
