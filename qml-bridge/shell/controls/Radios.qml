pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Bluetooth
import Quickshell.Networking

// Wi-Fi from NetworkManager, and Bluetooth from BlueZ.
Singleton {
    id: root

    readonly property var wifiDevices: Networking.devices.values.filter(it => it.type === DeviceType.Wifi)
    readonly property WifiDevice wifi: wifiDevices.find(it => it.connected) ?? wifiDevices[0] ?? null
    readonly property bool isWifiOn: Networking.wifiEnabled && Networking.wifiHardwareEnabled
    readonly property var networks: isWifiOn ? wifi?.networks.values.filter(it => it.name !== "") ?? [] : []
    readonly property WifiNetwork network: networks.find(it => it.connected) ?? null
    // Not by `network`, which Quickshell 0.3 now and then misses if it was joined before the shell started.
    readonly property bool isWifiConnected: isWifiOn && (wifi?.connected ?? false)
    property bool isScanning: false

    readonly property var adapter: Bluetooth.defaultAdapter // qmllint disable unresolved-type
    readonly property bool isBluetoothOn: adapter?.enabled ?? false
    readonly property var paired: adapter?.devices.values.filter(it => it.paired || it.trusted).sort((a, b) => a.name.localeCompare(b.name)) ?? []
    readonly property var connected: isBluetoothOn ? paired.filter(it => it.connected) : []

    // 0, 1 or 2.
    function strength(of: var): int {
        return Math.min(2, Math.floor((of?.signalStrength ?? 0) * 3));
    }

    // Each of these two returns why it cannot be done, or "".
    function turnWifi(on: bool): string {
        if (on && !Networking.wifiHardwareEnabled)
            return "Wi-Fi is turned off by a switch on the device.";
        Networking.wifiEnabled = on;
        return "";
    }

    function turnBluetooth(on: bool): string {
        if (adapter.state === BluetoothAdapterState.Blocked)
            return on ? "Bluetooth is blocked. Turn off flight mode, or run: rfkill unblock bluetooth" : "";
        adapter.enabled = on;
        return "";
    }

    Binding { target: root.wifi; property: "scannerEnabled"; value: root.isScanning && root.isWifiOn }
}
