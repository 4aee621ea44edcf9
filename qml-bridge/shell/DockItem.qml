import QtQuick
import Quickshell

// One app. A click starts it; a right click or a long press unpins it.
Rectangle {
    id: root

    required property string app
    readonly property DesktopEntry entry: DesktopEntries.applications.values.find(entry => entry.id === app) ?? null
    readonly property string name: entry?.name ?? app

    signal unpinned

    width: 56
    height: 56
    radius: Theme.radius
    color: hover.hovered ? Theme.outline : Theme.raised
    Accessible.role: Accessible.Button
    Accessible.name: name

    Image {
        id: icon

        anchors.centerIn: parent
        sourceSize: Qt.size(40, 40)
        source: root.entry?.icon ? Quickshell.iconPath(root.entry.icon, true) : ""
    }

    Label {
        anchors.centerIn: parent
        visible: icon.status !== Image.Ready
        text: root.name.charAt(0).toUpperCase()
        color: Theme.accent
        font.pixelSize: Theme.large
        font.weight: Font.Bold
    }

    HoverHandler {
        id: hover

        cursorShape: Qt.PointingHandCursor
    }

    TapHandler {
        acceptedButtons: Qt.LeftButton | Qt.RightButton
        onTapped: (point, button) => button === Qt.RightButton ? root.unpinned() : root.entry?.execute()
        onLongPressed: root.unpinned()
    }
}
