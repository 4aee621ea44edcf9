import QtQuick
import Quickshell

// Registers the window that contains it with `Probe`.
Item {
    id: root

    // A surface of the lock is no `QsWindow`, so it has to name itself.
    property var window: QsWindow.window
    // The number of frames that the window has drawn.
    property int frames: 0

    // Whether this window has the pointer, and the pointer is inside `box`.
    function hasPointerIn(box: rect): bool {
        const { x, y } = hover.point.position;
        return hover.hovered && x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
    }

    Component.onCompleted: Probe.eyes.add(root)
    Component.onDestruction: Probe.eyes.delete(root)

    HoverHandler {
        id: hover

        parent: root.parent
    }

    Connections {
        function onFrameSwapped(): void {
            root.frames++;
        }

        target: root.Window.window
    }
}
