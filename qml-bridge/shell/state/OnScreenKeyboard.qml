pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// Raises and lowers squeekboard, or another keyboard that offers `sm.puri.OSK0`. Qt 6.8 does not tell the
// compositor that a field has lost the focus, so the keyboard would stay up, and later never rise again.
Singleton {
    // The text field that last had the focus.
    property Item field: null
    readonly property bool isWanted: Shell.isTouch && Shell.sheet !== "" && (field?.activeFocus ?? false)
    readonly property string call: "gdbus call -e -d sm.puri.OSK0 -o /sm/puri/OSK0 -m"

    function toggle(): void {
        show(`$(${call} org.freedesktop.DBus.Properties.Get sm.puri.OSK0 Visible | grep -q true && echo false || echo true)`);
    }

    function show(value: string): void {
        process.exec(["sh", "-c", `exec ${call} sm.puri.OSK0.SetVisible ${value}`]);
    }

    onIsWantedChanged: show(String(isWanted))

    Process {
        id: process
    }
}
