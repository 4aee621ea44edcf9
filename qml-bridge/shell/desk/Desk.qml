pragma ComponentBehavior: Bound

import Quickshell
import "../kit"
import "../state"

// All that makes this a whole shell and not only a panel. Each screen gets its own, as they come and go.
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
