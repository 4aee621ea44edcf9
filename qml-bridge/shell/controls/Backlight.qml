pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"
import "../state"

// The built-in screen's brightness. The bridge reads and sets it, so the keys work without the service.
Singleton {
    // -1 without a backlight.
    property int percent: -1
    // Only the body hears when another program or the firmware changes it.
    readonly property real believed: Bridge.started ? Body.value("screen.brightness") ?? -1 : -2

    // `change` has a `percent` to set, a `step` to move by, or neither.
    function request(change: var): void {
        Bridge.request(Object.assign({ type: "brightness" }, change), (result, error) => {
            percent = result?.[0] ?? percent;
            if (error && "percent" in change)
                Shell.complain(error);
        });
    }

    onBelievedChanged: request({})
    Component.onCompleted: request({})
}
