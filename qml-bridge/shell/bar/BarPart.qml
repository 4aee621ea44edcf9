pragma ComponentBehavior: Bound

import Quickshell
import "../controls"
import "../state"

// A bar on each screen, and the controls behind it.
Scope {
    Variants {
        model: Settings.isOn("bar") ? Quickshell.screens : []

        Bar {}
    }

    ControlsPart {}
}
