import "../kit"
import "../notifications"
import "../state"

// The panel, as a sheet at the right edge. Its window has the greatest width at all times, because one that
// was resized during a drag would move under the pointer.
Sheet {
    id: root

    anchors { top: true; bottom: true; right: true; left: Shell.isPhone }
    implicitWidth: Math.min(PanelSize.maximum, screen?.width ?? Infinity)
    usedWidth: Shell.isPhone ? width : Math.min(PanelSize.width, width)
    isBesideApps: true
    isOnPopup: Notifications.isHeld
    name: "panel"

    Pages {
        anchors.fill: parent
    }

    Grip {
        x: -Theme.gap
        height: parent.height
        visible: !Shell.isPhone
        room: root.width
    }
}
