import QtQuick
import "../kit"

// Something that was attached to a message: its pictures, above a chip with its source.
Column {
    id: root

    property string source
    property alias pictures: thumbnails.pictures

    spacing: Theme.tight

    Thumbnails {
        id: thumbnails

        width: root.width
        layoutDirection: Qt.RightToLeft
    }

    Rectangle {
        anchors.right: parent.right
        width: label.x + label.width + Theme.inset
        height: 28
        radius: height / 2
        color: Theme.card

        Icon {
            x: Theme.gap + 2
            anchors.verticalCenter: parent.verticalCenter
            name: thumbnails.all.length > 0 ? "picture" : "file"
            size: 14
            color: Theme.faint
        }

        Caption {
            id: label

            x: 30
            anchors.verticalCenter: parent.verticalCenter
            width: Math.min(implicitWidth, root.width * 0.7)
            text: root.source
            maximumLineCount: 1
        }
    }
}
