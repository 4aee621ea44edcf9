pragma ComponentBehavior: Bound

import Quickshell
import "../state"

// The dock on each screen, and what belongs to it.
Scope {
    Variants {
        model: Quickshell.screens

        Dock {}
    }

    LazyLoader {
        // Under sway it would take the keys from the lock screen.
        active: Shell.isPhone && !Shell.isLocked && Apps.isHome && Apps.toplevels.length > 0

        Home {}
    }

    DockSurface {}
}
