import QtQuick
import "../kit"

// A card whose `details` are created only while it is open. Give its children `width: parent.width`.
Rectangle {
    id: root

    property bool isOpen: false
    property alias details: loader.sourceComponent
    default property alias content: head.data

    implicitHeight: head.height + (isOpen ? loader.height + Theme.gap : 0)
    radius: Theme.radius
    color: Theme.card

    Column {
        id: head

        width: parent.width
    }

    Loader {
        id: loader

        anchors { top: head.bottom; left: parent.left; right: parent.right; margins: Theme.gap; topMargin: 0 }
        active: root.isOpen
    }
}
