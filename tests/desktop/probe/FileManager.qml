import QtQuick
import Quickshell

// A stand-in for a file manager: a window from which the addresses in $URLS are dragged. Its colour tells what it
// has seen of the pointer.
FloatingWindow {
    color: mouse.pressed ? "blue" : mouse.containsMouse ? "lime" : "red"

    MouseArea {
        id: mouse

        anchors.fill: parent
        hoverEnabled: true
        drag.target: files

        Item {
            id: files

            Drag.active: mouse.drag.active
            Drag.dragType: Drag.Automatic
            Drag.supportedActions: Qt.CopyAction | Qt.MoveAction
            Drag.mimeData: ({ "text/uri-list": Quickshell.env("URLS") })
        }
    }
}
