pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// Raises and lowers squeekboard, or another keyboard that offers `sm.puri.OSK0`. Left to Qt 6.8, it would rise for
// windows without a field, stay up when a field loses the focus, and never rise again once such a window closes.
Singleton {
    id: root

    // The text field that last had the focus.
    property Item field: null
    property bool exists: false
    property bool isUp: false
    readonly property bool isWanted: Shell.isTouch && Shell.sheet !== "" && (field?.activeFocus ?? false)
    readonly property bool isInTheWay: isUp && !isWanted && !Shell.isLocked && (Shell.isAsking || (Shell.isPhone && Shell.sheet !== ""))
    readonly property list<string> address: ["--session", "--dest", "sm.puri.OSK0", "--object-path", "/sm/puri/OSK0"]

    function show(visible: bool): void {
        if (exists)
            setter.exec(["gdbus", "call", ...address, "--method", "sm.puri.OSK0.SetVisible", String(visible)]);
    }

    onIsWantedChanged: show(isWanted)
    onIsInTheWayChanged: isInTheWay && show(false)

    Process {
        id: setter
    }

    Process {
        running: Shell.isTouch
        // Through `env`, so that a missing gdbus causes no warning.
        command: ["env", "gdbus", "monitor", ...root.address]
        stdout: SplitParser {
            onRead: line => {
                root.exists = !line.includes("does not have an owner") && !line.startsWith("Monitoring");
                root.isUp = line.includes("'Visible'") ? line.includes("'Visible': <true>") : root.isUp && root.exists;
            }
        }
    }
}
