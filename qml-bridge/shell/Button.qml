import QtQuick

Item {
    id: root

    property alias text: label.text
    property bool isPrimary: false

    signal clicked

    implicitWidth: label.implicitWidth + Theme.padding * 1.5
    implicitHeight: Theme.target
    opacity: enabled ? 1 : 0.4
    Accessible.role: Accessible.Button
    Accessible.name: text

    Rectangle {
        anchors.centerIn: parent
        width: parent.width
        height: 32
        radius: height / 2
        color: root.isPrimary ? Theme.accent : hover.hovered ? Theme.outline : Theme.raised

        Label {
            id: label

            anchors.centerIn: parent
            color: root.isPrimary ? Theme.accentInk : Theme.ink
            font.pixelSize: Theme.small
            font.weight: Font.DemiBold
        }
    }

    HoverHandler {
        id: hover

        cursorShape: Qt.PointingHandCursor
    }

    TapHandler {
        onTapped: root.clicked()
    }
}
