import QtQuick
import Quickshell
import Quickshell.Services.SystemTray
import "../kit"

// A tray item's icon, or else its initial, with a dot while it asks for attention.
Image {
    id: root

    required property SystemTrayItem item
    // Its name in the icon theme, if it has one. Quickshell would draw a missing icon as a chequerboard.
    readonly property string themed: item?.icon.match(/^image:\/\/icon\/([^\/?]+)$/)?.[1] ?? ""

    width: 20
    height: width
    sourceSize: Qt.size(width, height)
    source: item && (!themed || Quickshell.hasThemeIcon(themed)) ? item.icon : ""

    Label { anchors.centerIn: parent; visible: root.status !== Image.Ready; text: Array.from(Tray.nameOf(root.item))[0] ?? ""; font.bold: true }

    Dot { visible: root.item?.status === Status.NeedsAttention; color: Theme.danger; Accessible.name: "Needs attention" }
}
