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
    // The sheet of a part that is off would show nothing, and a phone would be left without its dock.
    readonly property bool isSheetOff: !Settings.isOn(Shell.sheet === "apps" ? "launcher" : Shell.sheet)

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

    SheetLoader {
        id: launcher

        name: "apps"
        isAvailable: Settings.isOn("launcher")
        sheet: Launcher {
            reveal: launcher.reveal
        }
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
