import QtQuick
import Quickshell
import Quickshell.Bluetooth
import "../kit"
import "../state"

// The paired Bluetooth devices. A press connects or disconnects one.
ControlsPage {
    title: "Bluetooth"
    remark: !Radios.isBluetoothOn ? "Bluetooth is off." : Radios.paired.length === 0 ? "No device is paired. Pair one with bluetoothctl or a Bluetooth manager." : ""
    actions: Switch { name: "Bluetooth"; isOn: Radios.isBluetoothOn; onClicked: Shell.complain(Radios.turnBluetooth(!isOn)) }

    Repeater {
        model: ScriptModel { values: Radios.isBluetoothOn ? Radios.paired : [] }

        Choice {
            required property var modelData
            readonly property bool isConnecting: modelData?.state === BluetoothDeviceState.Connecting
            readonly property string charge: modelData?.batteryAvailable ? `, ${Math.round(modelData.battery * 100)}% charged` : ""
            property bool wasTried: false

            title: modelData?.name ?? ""
            subtitle: isChosen ? `Connected${charge}` : isConnecting ? "Connecting…" : wasTried ? "It did not answer" : ""
            icon: /audio/.test(modelData?.icon) ? "headphones" : /keyboard/.test(modelData?.icon) ? "keyboard" : "bluetooth"
            isChosen: modelData?.connected ?? false
            onIsChosenChanged: wasTried = false
            onIsConnectingChanged: wasTried = !isChosen
            onClicked: isConnecting || (modelData.connected = !isChosen)
        }
    }
}
