pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"

// The dock: the pinned apps, then other running apps, then the buttons for the switcher and the launcher.
PanelWindow {
    id: root

    required property ShellScreen modelData
    readonly property var apps: Array.from(new Set(Pins.apps.concat(Apps.running)))
    readonly property real room: width - Theme.gap * 5
    // Icons shrink to fit, down to the minimum touch size. After that, the row scrolls.
    readonly property int cell: Math.max(Theme.finger, Math.min(52, Math.floor(room / (apps.length + sheets.length))))
    readonly property bool hasWindows: Apps.toplevels.length > 0
    // The sheets that have a button. Each has an icon of the same name.
    readonly property var sheets: (hasWindows ? ["windows"] : []).concat(Settings.isOn("launcher") ? ["apps"] : [])
    readonly property bool isOverApps: hasWindows && !Apps.isHome
    readonly property bool isNavigation: Shell.isPhone && isOverApps
    // A touch screen has no key to leave a fullscreen app, so the handle stays above it.
    readonly property bool isFullscreen: Shell.isTouch && (Apps.active?.fullscreen ?? false)
    readonly property bool hides: Settings.values.dock_hides && isOverApps
    readonly property bool isInUse: (hover.hovered && !Shell.isTouch) || menuOwner !== null || Pins.isDragged
    // The launcher opens in the place of a dock that reserves none.
    readonly property bool isHidden: isFullscreen || (Settings.values.dock_hides && Shell.isShowing("apps")) || (hides && !isInUse && !linger.running)
    // From 0 (in view) to 1 (below the edge).
    property real sunk: isHidden ? 1 : 0
    property DockItem menuOwner: null
    // Whatever else opens closes the menu.
    readonly property string scene: [Shell.sheet, Shell.isAsking, Shell.isLocked].join()

    // The x position that centres a popup of width `size` over an icon, clamped to the screen.
    function over(item: Item, size: real): real {
        const centre = tray.x + strip.x - strip.contentX + (item?.x ?? 0) + cell / 2;
        return Math.round(Math.max(Theme.gap, Math.min(width - size - Theme.gap, centre - size / 2)));
    }

    screen: modelData
    // On a phone, an open sheet needs the dock's space.
    visible: !(Shell.isPhone && Shell.sheet !== "") && !remap.running
    anchors { bottom: true; left: true; right: true }
    implicitHeight: tray.height + Theme.gap + 64
    exclusiveZone: Settings.values.dock_hides && !Apps.isHome ? 0 : isNavigation ? navigation.height : tray.height + Theme.gap
    color: "transparent"
    WlrLayershell.namespace: "souveraine-dock"
    // Raised while the menu is open. Otherwise the full-screen window of `KeyboardClaim` would take its
    // clicks.
    WlrLayershell.layer: (menuOwner || isFullscreen) && !Shell.isAsking ? WlrLayer.Overlay : WlrLayer.Top
    WlrLayershell.keyboardFocus: menuOwner && !Shell.isTouch ? WlrKeyboardFocus.Exclusive : WlrKeyboardFocus.None
    mask: Region {
        item: root.isHidden ? edge : root.isNavigation ? navigation : footprint

        Region {
            item: root.hides ? edge : null
        }

        Region {
            item: root.menuOwner ? menu : null
        }
    }
    onSceneChanged: menuOwner = null
    onIsInUseChanged: hides && !isInUse && linger.restart()

    Behavior on sunk { NumberAnimation { duration: Theme.calm; easing.type: Easing.OutCubic } }

    Remap { id: remap; isRaised: root.isFullscreen && !Shell.isAsking }

    // Keeps a hiding dock in view after the pointer has left, or after a touch on its handle.
    Timer {
        id: linger

        interval: Shell.isTouch ? 4000 : 400
    }

    // Where a hidden dock is called back: the screen's last rows of pixels, or a handle on a touch screen.
    Item {
        id: edge

        anchors { horizontalCenter: parent.horizontalCenter; bottom: parent.bottom }
        width: Shell.isTouch ? 120 : parent.width
        height: Shell.isTouch ? Theme.wide : 2
        z: 1

        Rectangle {
            anchors { horizontalCenter: parent.horizontalCenter; bottom: parent.bottom; bottomMargin: Theme.tight }
            visible: Shell.isTouch && root.isHidden
            width: 72
            height: 6
            radius: height / 2
            color: Theme.faint
            border.color: Theme.panel
            Accessible.name: "Show the dock"
        }

        MouseArea {
            anchors.fill: parent
            enabled: Shell.isTouch && root.isHidden
            onPressed: {
                if (root.isFullscreen)
                    Apps.active.fullscreen = false;
                linger.restart();
            }
        }
    }

    // The tray and the gap below it, which the pointer crosses on its way from the edge.
    Item {
        id: footprint

        anchors { left: tray.left; right: tray.right; bottom: parent.bottom }
        height: tray.height + Theme.gap
    }

    Navigation {
        id: navigation

        y: parent.height - height * (1 - root.sunk)
        width: parent.width
        visible: root.isNavigation && root.sunk < 1
        screen: root.modelData
    }

    Rectangle {
        id: tray

        anchors { horizontalCenter: parent.horizontalCenter; bottom: parent.bottom; bottomMargin: Theme.gap - footprint.height * root.sunk }
        visible: !root.isNavigation && root.sunk < 1 && root.apps.length + root.sheets.length > 0
        width: strip.width + root.cell * root.sheets.length + Theme.padding + divider.anchors.leftMargin * 2
        height: 52 + Theme.inset
        radius: Theme.largeRadius - 2
        color: Theme.panel
        border.color: Theme.edge

        Flickable {
            id: strip

            x: Theme.gap
            width: Math.min(contentWidth, root.room - root.cell * root.sheets.length)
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
                    hint: root.menuOwner || Pins.isDragged ? "" : name
                    canDrag: !strip.interactive
                    onClicked: root.menuOwner = null
                    onMenuAsked: root.menuOwner = root.menuOwner === item ? null : item

                    Behavior on x { NumberAnimation { duration: Theme.calm; easing.type: Easing.OutCubic } }
                }
            }
        }

        Rectangle {
            id: divider

            anchors { left: strip.right; leftMargin: visible ? Theme.tight : 0; verticalCenter: parent.verticalCenter }
            visible: root.apps.length > 0 && root.sheets.length > 0
            width: 1
            height: root.cell - Theme.wide
            color: Theme.edge
        }

        Row {
            anchors { left: divider.left; leftMargin: divider.anchors.leftMargin; verticalCenter: parent.verticalCenter }

            Repeater {
                model: root.sheets

                Pressable {
                    id: button

                    required property string modelData
                    readonly property bool isOpen: Shell.isShowing(modelData)

                    width: root.cell
                    height: root.cell
                    name: modelData === "apps" ? "All apps" : "Windows"
                    hint: name
                    radius: Theme.radius
                    fill: isOpen ? Theme.tonal : "transparent"
                    onClicked: Shell.toggle(modelData, root.modelData)

                    Icon {
                        anchors.centerIn: parent
                        name: button.modelData
                        size: 26
                        color: button.isOpen ? Theme.tonalInk : Theme.accent
                    }
                }
            }
        }
    }

    // The menu closes at any key, or after the pointer has left. On a touch screen, the user presses its close button.
    HoverHandler {
        id: hover
    }

    Timer {
        interval: 1000
        running: root.menuOwner !== null && !hover.hovered && !Shell.isTouch
        onTriggered: root.menuOwner = null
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
