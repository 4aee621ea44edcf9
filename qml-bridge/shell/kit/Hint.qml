import QtQuick
import Quickshell

// A tooltip. It is a window of its own, so that neither the bar nor a list cuts it off.
PopupWindow {
    id: root

    required property Item owner
    property alias text: label.text
    // sway does not keep it on the screen, so it goes where the owner's window has room.
    readonly property point spot: owner.mapToItem(null, owner.width / 2, 0)
    readonly property int side: spot.y > Theme.band ? Edges.Top : Edges.Bottom
    readonly property int end: spot.x < implicitWidth / 2 ? Edges.Left : spot.x + implicitWidth / 2 > owner.Window.width ? Edges.Right : Edges.None

    anchor { item: root.owner; edges: root.side | root.end; gravity: root.side | (root.end && root.end ^ (Edges.Left | Edges.Right)) } // qmllint disable missing-type
    implicitWidth: Math.ceil(label.width) + Theme.padding
    implicitHeight: label.height + Theme.inset
    color: "transparent"
    mask: Region {}

    Rectangle { anchors.fill: parent; radius: Theme.smallRadius; color: Theme.ink }

    Note { id: label; anchors.centerIn: parent; width: Math.min(implicitWidth, 340); maximumLineCount: 4; color: Theme.ground; font.weight: Font.Medium }

    Timer { interval: 400; running: true; onTriggered: root.visible = true }

    Timer { interval: 5000; running: true; onTriggered: root.visible = false }
}
