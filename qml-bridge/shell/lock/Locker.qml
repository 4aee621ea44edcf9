pragma Singleton

import Quickshell

// Whether the session can be locked, and the way to ask for it.
Singleton {
    // Why the session cannot be locked, or empty.
    readonly property string obstacle: "The lock is not ready."
    readonly property bool canLock: obstacle === ""

    function lock(): void {
    }
}
