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

    Hills { anchors.fill: parent; visible: !root.isPicture }

    Photo {
        anchors.fill: parent
        source: Wallpapers.source
        onStatusChanged: status === Image.Error && (Wallpapers.isBroken = true)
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

        Fault {
            width: time.width
            leftPadding: 0
            cause: Shell.mustHide ? "" : Settings.fault || Wallpapers.fault
            text: cause
        }
    }
}
