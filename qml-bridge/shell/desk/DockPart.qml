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
        active: Shell.isPhone && Apps.isHome && Apps.toplevels.length > 0

        Home {}
    }

    DockSurface {}
}
