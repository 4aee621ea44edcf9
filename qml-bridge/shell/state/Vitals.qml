pragma Singleton

import Quickshell
import Quickshell.Networking
import Quickshell.Services.UPower
import "../../Souveraine"

// The values that the bar shows. While the service is offline, they come directly from the system's battery
// and network daemons.
Singleton {
    readonly property date now: clock.date
    readonly property bool isAlone: !Bridge.online && Bridge.trouble !== ""

    // In percent, or -1 while it is unknown.
    readonly property real battery: {
        if (!isAlone)
            return Body.value("battery.level") ?? -1;
        return UPower.displayDevice.ready && UPower.displayDevice.isPresent ? UPower.displayDevice.percentage * 100 : -1;
    }
    readonly property bool isPlugged: isAlone ? !UPower.onBattery : Body.value("power.source") === "ac"
    readonly property bool isLow: battery >= 0 && battery <= 15 && !isPlugged

    // "wifi", "cellular", "ethernet", "limited", "none", or empty while it is unknown.
    readonly property string network: {
        if (isAlone) {
            const device = Networking.devices.values.find(it => it.connected);
            return device ? (device.type === DeviceType.Wifi ? "wifi" : "ethernet") : Networking.devices.values.length > 0 ? "none" : "";
        }
        const reach = Body.value("network.connectivity");
        if (reach === "none" || reach === "portal" || reach === "limited")
            return reach === "none" ? "none" : "limited";
        return Body.value("network.bearer") ?? (reach === "full" ? "ethernet" : "");
    }

    onIsLowChanged: isLow && !Shell.isGuest && Flash.show("", `The battery is at ${Math.round(battery)}%.`, true)

    SystemClock {
        id: clock

        precision: SystemClock.Minutes
    }
}
