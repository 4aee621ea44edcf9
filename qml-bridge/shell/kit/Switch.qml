import QtQuick

// An on/off control. It only shows `isOn`: change the state that it is bound to in `onClicked`.
Pressable {
    id: root

    property bool isOn: false

    implicitWidth: track.width + Theme.inset
    radius: height / 2
    Accessible.role: Accessible.CheckBox
    Accessible.checkable: true
    Accessible.checked: isOn
    Accessible.onToggleAction: clicked()

    Rectangle {
        id: track

        anchors.centerIn: parent
        width: 40
        height: 24
        radius: height / 2
        color: root.isOn ? Theme.accent : Theme.well
        border { color: Qt.alpha(Theme.faint, 0.6); width: root.isOn ? 0 : 1.5 }

        Rectangle {
            property real centre: root.isOn ? track.width - track.radius : track.radius

            x: centre - width / 2
            anchors.verticalCenter: parent.verticalCenter
            width: root.isOn ? 18 : 12
            height: width
            radius: width / 2
            color: root.isOn ? Theme.accentInk : Theme.faint

            Behavior on centre { NumberAnimation { duration: Theme.quick; easing.type: Easing.OutCubic } }
            Behavior on width { NumberAnimation { duration: Theme.quick } }
        }
    }
}
