pragma Singleton

import Quickshell

// The notifications that apps have sent.
Singleton {
    // Whether this shell is the session's notification server.
    readonly property bool isServing: false
    // How many have come since the user last looked at the list.
    readonly property int unread: 0
}
