import QtQuick
import "../kit"

// One pill-shaped button of the bar.
Pressable {
    id: root

    // Whether the page that it opens is showing.
    property bool isOn: false
    default property alias content: row.data

    implicitWidth: row.implicitWidth + (Theme.inset + margin) * 2
    implicitHeight: Theme.finger
    margin: 6
    radius: height / 2
    fill: isOn ? Theme.tonal : Theme.panel
    edge: isOn ? fill : Theme.edge
    ink: isOn ? Theme.tonalInk : Theme.ink

    Row {
        id: row

        anchors.centerIn: parent
        height: 20
        spacing: Theme.gap
    }
}
