pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Services.SystemTray
import "../controls"
import "../kit"
import "../state"

// The first icons of the tray. The quick settings list them all.
Island {
    id: root

    required property int capacity

    visible: capacity > 0 && Tray.items.length > 0
    canPress: false
    padding: 0
    spacing: 0

    Repeater {
        model: ScriptModel { values: Tray.items.slice(0, root.capacity) }

        Pressable {
            id: button

            required property SystemTrayItem modelData

            anchors.verticalCenter: parent?.verticalCenter
            width: Shell.isTouch ? Theme.finger : 32
            height: width
            radius: height / 2
            name: Tray.nameOf(modelData)
            hint: name
            onClicked: Tray.activate(modelData, root.screen)
            onMenuAsked: Tray.openMenu(modelData, root.screen)

            TrayIcon { anchors.centerIn: parent; width: 18; item: button.modelData }

            Wheel { onTurned: steps => button.modelData.scroll(steps * 120, false) }
        }
    }
}
