import QtQuick
import Quickshell
import Quickshell.Wayland
import "../Souveraine"

PanelWindow {
    id: root

    property bool isPanelOpen: false

    signal presenceClicked

    anchors { top: true; left: true; right: true }
    implicitHeight: Theme.target
    color: Theme.backdrop
    WlrLayershell.namespace: "souveraine-bar"

    SystemClock {
        id: clock

        precision: SystemClock.Minutes
    }

    Label {
        anchors { left: parent.left; leftMargin: Theme.padding; verticalCenter: parent.verticalCenter }
        text: Qt.formatDateTime(clock.date, root.width > 500 ? "dddd d MMMM   hh:mm" : "hh:mm")
    }

    Row {
        anchors { right: parent.right; rightMargin: Theme.gap }
        spacing: Theme.padding

        Battery {
            anchors.verticalCenter: parent.verticalCenter
        }

        Button {
            text: Bridge.online ? Agent.glyphs : "offline"
            isPrimary: root.isPanelOpen && Bridge.online
            Accessible.name: "Conversation"
            onClicked: root.presenceClicked()
        }
    }
}
