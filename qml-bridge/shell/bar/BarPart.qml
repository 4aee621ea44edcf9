pragma ComponentBehavior: Bound

import Quickshell
import "../state"

// A bar on each screen.
Scope {
    Variants {
        model: Settings.isOn("bar") ? Quickshell.screens : []

        Bar {}
    }
}
