import QtQuick

// A tooltip.
Rectangle {
    property alias text: label.text

    implicitWidth: label.implicitWidth + Theme.padding
    implicitHeight: label.implicitHeight + Theme.inset
    radius: Theme.smallRadius
    color: Theme.ink

    Caption {
        id: label

        anchors.centerIn: parent
        color: Theme.ground
        font.weight: Font.Medium
    }
}
