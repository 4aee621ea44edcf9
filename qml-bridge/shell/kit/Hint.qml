import QtQuick
import Quickshell

// A tooltip. It is a window of its own, so that neither the bar nor a list cuts it off.
PopupWindow {
    id: root

    required property Item owner
    property alias text: label.text

    anchor { item: root.owner; edges: Edges.Bottom; gravity: Edges.Bottom; adjustment: PopupAdjustment.FlipY | PopupAdjustment.SlideX } // qmllint disable missing-type
    implicitWidth: Math.ceil(label.width) + Theme.padding
    implicitHeight: label.height + Theme.inset
    color: "transparent"
    mask: Region {}

    Rectangle { anchors.fill: parent; radius: Theme.smallRadius; color: Theme.ink }

    Note { id: label; anchors.centerIn: parent; width: Math.min(implicitWidth, 340); maximumLineCount: 4; color: Theme.ground; font.weight: Font.Medium }

    Timer { interval: 400; running: true; onTriggered: root.visible = true }
}
