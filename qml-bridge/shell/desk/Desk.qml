pragma ComponentBehavior: Bound

import Quickshell
import "../bar"
import "../kit"
import "../lock"
import "../notifications"
import "../settings"
import "../state"

// The parts that `--panel` leaves out.
Scope {
    Variants {
        model: Settings.isOn("backdrop") ? Quickshell.screens : []

        Backdrop {}
    }

    BarPart {}

    Variants {
        model: Settings.isOn("dock") ? Quickshell.screens : []

        Dock {}
    }

    SheetLoader {
        id: launcher

        name: "apps"
        sheet: Launcher {
            reveal: launcher.reveal
        }
    }

    NotificationsPart {}

    SettingsPart {}

    LockPart {}
}
