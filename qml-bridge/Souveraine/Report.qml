import QtQuick
import Quickshell

// Tells the body what only the shell knows. Leave unset what you do not know. Use one for a shell.
Scope {
    id: root

    // Each true, false or undefined.
    property var locked
    property var doNotDisturb
    property var screenShared
    // "desktop", "laptop", "tablet" or "phone".
    property var formFactor

    readonly property var said: Bridge.online ? {
        locked: locked,
        do_not_disturb: doNotDisturb,
        screen_shared: screenShared,
        form_factor: formFactor
    } : null

    function send(): void {
        if (said)
            Bridge.call(Bridge.rootPath, "Body1.Report", [said], null);
    }

    onSaidChanged: send()
    Component.onCompleted: send()
}
