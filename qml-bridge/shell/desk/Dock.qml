pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"

// The pinned apps, then the others that run, then the way to all of them.
PanelWindow {
    id: root

    required property ShellScreen modelData
    readonly property var apps: Array.from(new Set(Pins.apps.concat(Apps.running)))
    readonly property real room: width - Theme.gap * 5
    // Icons shrink to fit, as far as a finger allows, and then the row scrolls.
    readonly property int cell: Math.max(Theme.finger, Math.min(52, Math.floor(room / (apps.length + 1))))
    property DockItem pointed: null
    property DockItem asked: null

    // Centres something of this width over an icon, within the screen.
    function over(item: Item, size: real): real {
        const centre = tray.x + strip.x - strip.contentX + (item?.x ?? 0) + cell / 2;
        return Math.round(Math.max(Theme.gap, Math.min(width - size - Theme.gap, centre - size / 2)));
    }

    screen: modelData
    // A phone's sheet needs the room.
    visible: !(Shell.isPhone && Shell.sheet !== "")
    anchors { bottom: true; left: true; right: true }
    implicitHeight: exclusiveZone + 64
    exclusiveZone: tray.height + Theme.gap
    color: "transparent"
    WlrLayershell.namespace: "souveraine-dock"
    // Or the window with which a sheet waits for a press elsewhere would take those on the menu.
    WlrLayershell.layer: asked && !Shell.isAsking ? WlrLayer.Overlay : WlrLayer.Top
    mask: Region {
        item: tray

        Region {
            item: root.asked ? menu : null
        }
    }

    Rectangle {
        id: tray

        anchors { horizontalCenter: parent.horizontalCenter; bottom: parent.bottom; bottomMargin: Theme.gap }
        width: strip.width + root.cell + Theme.padding + divider.anchors.leftMargin * 2
        height: 52 + Theme.inset
        radius: Theme.largeRadius - 2
        color: Theme.panel
        border.color: Theme.edge

        Flickable {
            id: strip

            x: Theme.gap
            width: Math.min(contentWidth, root.room - root.cell)
            height: parent.height
            contentWidth: root.apps.length * root.cell
            interactive: contentWidth > width
            clip: interactive

            Repeater {
                model: ScriptModel {
                    values: root.apps
                }

                DockItem {
                    id: item

                    required property string modelData
                    required property int index

                    x: index * root.cell
                    y: (strip.height - height) / 2
                    width: root.cell
                    height: root.cell
                    app: modelData
                    canDrag: !strip.interactive
                    onIsHoveredChanged: root.pointed = isHovered ? item : root.pointed === item ? null : root.pointed
                    onClicked: root.asked = null
                    onMenuAsked: root.asked = root.asked === item ? null : item

                    Behavior on x { NumberAnimation { duration: Theme.calm; easing.type: Easing.OutCubic } }
                }
            }
        }

        Rectangle {
            id: divider

            anchors { left: strip.right; leftMargin: visible ? Theme.tight : 0; verticalCenter: parent.verticalCenter }
            visible: root.apps.length > 0
            width: 1
            height: root.cell - Theme.wide
            color: Theme.edge
        }

        Pressable {
            anchors { left: divider.left; leftMargin: divider.anchors.leftMargin; verticalCenter: parent.verticalCenter }
            width: root.cell
            height: root.cell
            name: "All apps"
            radius: Theme.radius
            fill: Shell.isShowing("apps") ? Theme.tonal : "transparent"
            onClicked: Shell.toggle("apps", root.modelData)

            Icon {
                anchors.centerIn: parent
                name: "apps"
                size: 26
                color: Shell.isShowing("apps") ? Theme.tonalInk : Theme.accent
            }
        }
    }

    // The menu goes once the pointer has left. A finger has its button for that.
    HoverHandler {
        id: hover
    }

    Timer {
        interval: 1000
        running: root.asked !== null && !hover.hovered && !Shell.isTouch
        onTriggered: root.asked = null
    }

    Hint {
        x: root.over(root.pointed, width)
        y: tray.y - height - Theme.gap
        visible: root.pointed !== null && !root.asked && !Pins.isDragged
        text: root.pointed?.name ?? ""
    }

    DockMenu {
        id: menu

        x: root.over(root.asked, width)
        y: tray.y - height - Theme.gap
        visible: root.asked !== null
        app: root.asked?.app ?? ""
        onFinished: root.asked = null
    }
}
