pragma ComponentBehavior: Bound

import QtQml
import Quickshell
import Quickshell.Io
import "../bar"
import "../controls"
import "../kit"
import "../launcher"
import "../notifications"
import "../settings"
import "../state"

// The parts that `--panel` leaves out.
Scope {
    // The sheet of a part that is off would show nothing, and a phone would be left without its dock.
    readonly property bool isSheetOff: !Settings.isOn(Shell.sheet === "apps" ? "launcher" : Shell.sheet)

    onIsSheetOffChanged: isSheetOff && Qt.callLater(Shell.close)

    Variants {
        model: Settings.isOn("backdrop") ? Quickshell.screens : []

        Backdrop {}
    }

    Variants {
        model: Settings.isOn("bar") ? Quickshell.screens : []

        Bar {}
    }

    ControlsPart {}

    LazyLoader {
        active: Settings.isOn("dock")

        DockSurface {}
    }

    Variants {
        model: Settings.isOn("dock") ? Quickshell.screens : []

        Dock {}
    }

    LazyLoader {
        // Under sway it would take the keys from the lock screen.
        active: Settings.isOn("dock") && Shell.isPhone && !Shell.isLocked && Apps.isHome && Apps.toplevels.length > 0

        Home {}
    }

    SheetLoader {
        name: "apps"
        isAvailable: Settings.isOn("launcher")
        sheet: Launcher {}
    }

    SheetLoader {
        id: switcher

        name: "windows"
        sheet: Switcher {}
    }

    IpcHandler {
        // Opens the switcher, or moves on to its next card.
        function next(): void {
            if (Shell.isShowing("windows"))
                (switcher.item as Switcher).next();
            else
                Shell.open("windows", null);
        }

        target: "windows"
    }

    NotificationsPart {}

    SettingsPart {}
}
