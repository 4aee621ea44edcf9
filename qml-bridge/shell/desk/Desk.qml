pragma ComponentBehavior: Bound

import Quickshell
import "../kit"
import "../state"

// The parts that `--panel` leaves out: backdrop, bar, dock and launcher. The first three are created for each
// screen, and follow screens that are added or removed.
Scope {
    Variants {
        model: Settings.hasBackdrop ? Quickshell.screens : []

        Backdrop {}
    }

    Variants {
        model: Quickshell.screens

        Bar {}
    }

    Variants {
        model: Quickshell.screens

        Dock {}
    }

    SheetLoader {
        id: launcher

        name: "apps"
        sheet: Launcher {
            reveal: launcher.reveal
        }
    }
}
