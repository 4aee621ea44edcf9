import QtQuick

// A picture that is cropped to fill this item, and kept at little more than this size. `Image` can crop too, but
// it would enlarge a long, thin picture to gigabytes first.
Item {
    id: root

    property url source
    readonly property int status: image.status

    clip: true

    Image {
        id: image

        readonly property real zoom: Math.max(root.width / implicitWidth, root.height / implicitHeight)

        anchors.centerIn: parent
        width: implicitWidth * zoom || 0
        height: implicitHeight * zoom || 0
        source: root.width > 0 && root.height > 0 ? root.source : ""
        // Enough for any shape from 2:3 to 12:5 to fill the item without being enlarged.
        sourceSize: Qt.size(Math.max(root.width, root.height * 2.4) * Screen.devicePixelRatio, Math.max(root.height, root.width * 1.5) * Screen.devicePixelRatio)
        autoTransform: true
        mipmap: true
        asynchronous: String(source).startsWith("file:")
        // The same file may hold another picture next time.
        cache: false
    }
}
