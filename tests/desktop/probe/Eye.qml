import QtQuick
import Quickshell

// Makes the window that it is put in known to the probe.
Item {
    id: root

    readonly property var window: QsWindow.window
    // How many the window has drawn.
    property int frames: 0

    // Whether the compositor sends the pointer to this window, and within this box.
    function hasPointerIn(box: rect): bool {
        const { x, y } = hover.point.position;
        return hover.hovered && x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
    }

    Component.onCompleted: Probe.eyes.add(root)
    Component.onDestruction: Probe.eyes.delete(root)

    HoverHandler {
        id: hover

        parent: root.window?.contentItem ?? root
    }

    Connections {
        function onFrameSwapped(): void {
            root.frames++;
        }

        target: root.Window.window
    }
}
