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

    // A symbolic icon is dark grey, and meant to take the colour of text. This covers it in that colour.
    Canvas {
        readonly property var looks: [root.source, Theme.ink, visible]

        anchors.fill: parent
        visible: root.themed.endsWith("-symbolic") && root.status === Image.Ready
        onLooksChanged: requestPaint()
        onImageLoaded: requestPaint()
        onPaint: {
            if (!visible)
                return;
            const pen = getContext("2d");
            pen.reset();
            loadImage(root.source, root.sourceSize);
            pen.drawImage(String(root.source), 0, 0, width, height);
            Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: Theme.ink }).fillRect(0, 0, width, height);
        }
    }

    Label { anchors.centerIn: parent; visible: root.status !== Image.Ready; text: Array.from(Tray.nameOf(root.item))[0] ?? ""; font.bold: true }

    Dot { visible: root.item?.status === Status.NeedsAttention; color: Theme.danger; Accessible.name: "Needs attention" }
}
