import QtQuick
import Quickshell
import "../kit"
import "../state"

// An app's icon from the icon theme, or else its initial.
Item {
    id: root

    required property string app
    property int size: 40
    // One of the shell's own icons, for what is not an app.
    property string symbol
    readonly property string icon: app === "" ? "" : Apps.icon(app)

    implicitWidth: size
    implicitHeight: size

    Image {
        id: image

        anchors.fill: parent
        sourceSize: Qt.size(root.size, root.size)
        fillMode: Image.PreserveAspectFit
        source: root.icon === "" ? "" : root.icon.startsWith("/") ? `file://${root.icon}` : Quickshell.iconPath(root.icon, true)
    }

    Rectangle {
        anchors { fill: parent; margins: 2 }
        visible: image.status !== Image.Ready
        radius: Theme.smallRadius
        color: Theme.tonal

        Icon {
            anchors.centerIn: parent
            visible: root.app === ""
            name: root.symbol || "windows"
            size: root.size * 0.56
            color: Theme.tonalInk
        }

        Label {
            anchors.centerIn: parent
            text: (Array.from(Apps.name(root.app))[0] ?? "").toUpperCase()
            color: Theme.tonalInk
            font.pixelSize: root.size * 0.45
            font.weight: Font.DemiBold
        }
    }
}
