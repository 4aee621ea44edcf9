pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../kit"
import "../state"

// The Wi-Fi networks in range.
ControlsPage {
    id: root

    // The row whose password field or buttons are shown.
    property WifiRow unfolded: null

    title: "Wi-Fi"
    remark: !Radios.isWifiOn ? "Wi-Fi is off." : Radios.networks.length === 0 ? "No network is in range." : ""
    actions: Switch { name: "Wi-Fi"; isOn: Radios.isWifiOn; onClicked: Shell.complain(Radios.turnWifi(!isOn)) }

    Repeater {
        // By steps of strength and then by name, so that rows seldom move under the pointer.
        model: ScriptModel {
            values: Array.from(Radios.networks).sort((a, b) => b.connected - a.connected || Radios.strength(b) - Radios.strength(a) || a.name.localeCompare(b.name)).slice(0, 50)
        }

        WifiRow {
            isUnfolded: root.unfolded === this
            onFoldAsked: isOpen => root.unfolded = isOpen ? this : null
        }
    }
}
