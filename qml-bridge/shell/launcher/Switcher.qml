pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"

// Shows the open windows, the latest first, to go to one or to close it.
Sheet {
    id: root

    readonly property int cardWidth: 170
    readonly property int cardHeight: 146
    readonly property int columns: Shell.isPhone ? Math.max(1, Math.floor((width - Theme.padding) / cardWidth)) : Math.max(2, Math.min(4, grid.count))

    function next(): void {
        grid.moveCurrentIndexRight();
    }

    anchors { bottom: Shell.isPhone; top: Shell.isPhone; left: Shell.isPhone; right: Shell.isPhone }
    implicitWidth: Math.min(columns * 200 + Theme.padding * 2, screen?.width ?? Infinity)
    implicitHeight: Math.min(Math.max(1, Math.ceil(grid.count / columns)) * cardHeight + Theme.band + Theme.wide + Theme.tight, (screen?.height ?? 800) - 140)
    name: "windows"

    Page {
        // A low page has a compact header, which would touch the rounded corners.
        anchors { fill: parent; topMargin: !Shell.isPhone && grid.count <= root.columns ? Theme.inset : 0 }
        title: "Windows"
        aid: aid

        GridView {
            id: grid

            anchors { fill: parent; margins: Theme.gap; topMargin: 0 }
            cellWidth: Math.floor(width / root.columns)
            cellHeight: root.cardHeight
            boundsBehavior: Flickable.StopAtBounds
            keyNavigationWraps: true
            highlightMoveDuration: 0
            clip: true
            focus: count > 0 && !Shell.isTouch
            model: ScriptModel {
                values: Apps.recentWindows()
            }
            delegate: WindowCard {
                required property Toplevel modelData

                width: grid.cellWidth
                height: grid.cellHeight
                window: modelData
                activeFocusOnTab: false
            }
            // A grid that wraps accepts every key.
            Keys.onEscapePressed: Shell.close()
            Keys.onTabPressed: moveCurrentIndexRight()
            Keys.onBacktabPressed: moveCurrentIndexLeft()
            // Begin at the window before the present one, so that Enter switches between the two.
            Component.onCompleted: currentIndex = Shell.isTouch ? 0 : Math.min(1, Apps.toplevels.length - 1)

            ScrollAid {
                id: aid

                view: grid
            }
        }

        Placard {
            anchors.fill: parent
            visible: grid.count === 0
            icon: "windows"
            title: "No open windows"
        }
    }
}
