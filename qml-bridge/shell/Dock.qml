pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland

PanelWindow {
    anchors.bottom: true
    implicitWidth: tray.width
    implicitHeight: tray.height + Theme.gap
    exclusiveZone: implicitHeight
    color: "transparent"
    WlrLayershell.namespace: "souveraine-dock"

    Pins {
        id: pins
    }

    Rectangle {
        id: tray

        width: row.implicitWidth + Theme.gap * 2
        height: 56 + Theme.gap * 2
        radius: Theme.radius + Theme.gap
        color: Theme.panel
        border.color: Theme.outline

        Row {
            id: row

            anchors.centerIn: parent
            spacing: Theme.gap

            Label {
                visible: pins.apps.length === 0
                padding: Theme.gap
                text: "Ask me to pin an app"
                color: Theme.faint
                font.pixelSize: Theme.small
            }

            Repeater {
                model: pins.apps

                DockItem {
                    required property string modelData

                    app: modelData
                    onUnpinned: pins.unpin(app)
                }
            }
        }
    }
}
