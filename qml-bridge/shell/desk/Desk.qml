pragma ComponentBehavior: Bound

import QtQml
import Quickshell
import "../bar"
import "../kit"
import "../launcher"
import "../lock"
import "../notifications"
import "../settings"
import "../state"

// The parts that `--panel` leaves out.
Scope {
    // Nothing would show, and a phone would be left without its dock.
    readonly property bool isSheetOff: Shell.sheet === "apps" && !Settings.isOn("launcher")

    onIsSheetOffChanged: isSheetOff && Qt.callLater(Shell.close)

    Variants {
        model: Settings.isOn("backdrop") ? Quickshell.screens : []

        Backdrop {}
    }

    BarPart {}

    LazyLoader {
        active: Settings.isOn("dock")

        DockPart {}
    }

    LazyLoader {
        active: Settings.isOn("launcher")

        LauncherPart {}
    }

    SheetLoader {
        id: switcher

        name: "windows"
        sheet: Switcher {
            reveal: switcher.reveal
        }
    }

    NotificationsPart {}

    SettingsPart {}

    LockPart {}
}
