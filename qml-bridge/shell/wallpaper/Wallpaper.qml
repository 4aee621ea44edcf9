import QtQuick
import "../kit"
import "../state"

// The user's picture, cropped to fill this item. Without one, or if it cannot be shown, the drawn hills.
Rectangle {
    id: root

    // Whether to write the time and the date over the hills.
    property bool hasClock: false
    readonly property bool isUpright: height > width
    // Text needs a background of its own over a picture.
    readonly property bool isPicture: Wallpapers.path !== "" && Wallpapers.fault === ""

    color: Theme.ground
    clip: true

    Loader {
        anchors.fill: parent
        active: !root.isPicture
        sourceComponent: Hills {}
    }

    Photo {
        anchors.fill: parent
        path: root.isPicture && Wallpapers.isFound ? Wallpapers.path : ""
        opacity: status === Image.Ready ? 1 : 0
        onStatusChanged: {
            if (status === Image.Error)
                Qt.callLater(Wallpapers.reject, path);
        }

        Behavior on opacity { NumberAnimation { duration: Theme.calm } }
    }

    Column {
        x: root.isUpright ? (root.width - width) / 2 : root.width * 0.06
        y: root.height * 0.15
        // No text colour is readable on every picture.
        visible: root.hasClock && !root.isPicture

        Label {
            id: time

            x: root.isUpright ? (parent.width - width) / 2 : -Theme.tight
            text: Words.clock(Vitals.now)
            font.pixelSize: Theme.display
            font.weight: Font.Light
            font.letterSpacing: -2
        }

        Label {
            width: Math.max(implicitWidth, time.width)
            text: Qt.locale().toString(Vitals.now, "dddd d MMMM")
            horizontalAlignment: root.isUpright ? Text.AlignHCenter : Text.AlignLeft
            font.pixelSize: Theme.title
        }
    }
}
