import QtQuick
import Quickshell

// Makes the window that it is put in known to the probe.
Item {
    id: root

    readonly property var window: QsWindow.window
    // How many the window has drawn.
    property int frames: 0

    Component.onCompleted: Probe.eyes.add(root)
    Component.onDestruction: Probe.eyes.delete(root)

    Connections {
        function onFrameSwapped(): void {
            root.frames++;
        }

        target: root.Window.window
    }
}
