import QtQuick
import "../kit"

// The bar's sign that the microphone is open.
Rectangle {
    implicitWidth: 32
    implicitHeight: 32
    radius: height / 2
    color: Theme.danger
    Accessible.role: Accessible.Indicator
    Accessible.name: "The microphone is on"

    Icon {
        anchors.centerIn: parent
        name: "microphone"
        size: 18
        weight: 2.2
        color: Theme.ground
    }
}
