import QtQuick
import QtQuick.Layouts
import "../kit"

// A large switch of the quick settings. It may have an arrow that leads to a page.
Pressable {
    id: root

    property string icon
    property string detail
    property bool isOn: false
    // The arrow's name, or empty for no arrow.
    property string more

    Layout.fillWidth: true
    Layout.preferredWidth: 100
    implicitHeight: Theme.band
    radius: isOn ? height / 2 : Theme.radius
    fill: isOn ? Theme.accent : Theme.card
    ink: isOn ? Theme.accentInk : Theme.ink
    Accessible.checked: isOn

    Behavior on radius { NumberAnimation { duration: Theme.calm; easing.type: Easing.OutCubic } }

    Icon { x: Theme.inset + 2; y: 20; name: root.icon; color: root.ink }

    Column {
        anchors { left: parent.left; right: parent.right; verticalCenter: parent.verticalCenter; leftMargin: Theme.finger; rightMargin: root.more ? 32 : Theme.tight }

        Label { width: parent.width; text: root.name; color: root.ink; font { pixelSize: 14; weight: Font.DemiBold } }

        Caption { width: parent.width; text: root.detail || (root.isOn ? "On" : "Off"); color: root.isOn ? root.ink : Theme.faint }
    }

    Button {
        anchors { right: parent.right; verticalCenter: parent.verticalCenter }
        visible: root.more !== ""
        icon: "forward"
        name: root.more
        ink: root.ink
        ring: root.ink
        onClicked: root.menuAsked()
    }
}
