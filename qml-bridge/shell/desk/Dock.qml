pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"

// The dock: the pinned apps, then other running apps, then the button that opens the launcher.
PanelWindow {
    id: root

    required property ShellScreen modelData
    readonly property var apps: Array.from(new Set(Pins.apps.concat(Apps.running)))
    readonly property real room: width - Theme.gap * 5
    // Icons shrink to fit, down to the minimum touch size. After that, the row scrolls.
    readonly property int cell: Math.max(Theme.finger, Math.min(52, Math.floor(room / (apps.length + 1))))
    property DockItem hoveredItem: null
    property DockItem menuOwner: null

    // The x position that centres a popup of width `size` over an icon, clamped to the screen.
    function over(item: Item, size: real): real {
        const centre = tray.x + strip.x - strip.contentX + (item?.x ?? 0) + cell / 2;
        return Math.round(Math.max(Theme.gap, Math.min(width - size - Theme.gap, centre - size / 2)));
    }

    screen: modelData
    // On a phone, an open sheet needs the dock's space.
    visible: !(Shell.isPhone && Shell.sheet !== "")
    anchors { bottom: true; left: true; right: true }
    implicitHeight: exclusiveZone + 64
    exclusiveZone: tray.height + Theme.gap
    color: "transparent"
    WlrLayershell.namespace: "souveraine-dock"
    // Raised while the menu is open. Otherwise the full-screen window of `KeyboardClaim` would take its
    // clicks.
    WlrLayershell.layer: menuOwner && !Shell.isAsking ? WlrLayer.Overlay : WlrLayer.Top
    mask: Region {
        item: tray

        Region {
            item: root.menuOwner ? menu : null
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
                    onIsHoveredChanged: root.hoveredItem = isHovered ? item : root.hoveredItem === item ? null : root.hoveredItem
                    onClicked: root.menuOwner = null
                    onMenuAsked: root.menuOwner = root.menuOwner === item ? null : item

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

    // The menu closes after the pointer has left. On a touch screen, the user presses its close button.
    HoverHandler {
        id: hover
    }

    Timer {
        interval: 1000
        running: root.menuOwner !== null && !hover.hovered && !Shell.isTouch
        onTriggered: root.menuOwner = null
    }

    Hint {
        x: root.over(root.hoveredItem, width)
        y: tray.y - height - Theme.gap
        visible: root.hoveredItem !== null && !root.menuOwner && !Pins.isDragged
        text: root.hoveredItem?.name ?? ""
    }

    DockMenu {
        id: menu

        x: root.over(root.menuOwner, width)
        y: tray.y - height - Theme.gap
        visible: root.menuOwner !== null
        app: root.menuOwner?.app ?? ""
        onFinished: root.menuOwner = null
    }
}
