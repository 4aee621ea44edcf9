import QtQuick
import Quickshell

// Reports state that only the shell knows, such as the screen lock, to the service. Leave a property unset if
// you do not know its value. Create only one `Report` per shell.
Scope {
    // Each of these three is true, false or undefined.
    property var locked
    property var doNotDisturb
    property var screenShared
    // "desktop", "laptop", "tablet" or "phone".
    property var formFactor

    readonly property var fields: Bridge.online ? {
        locked: locked,
        do_not_disturb: doNotDisturb,
        screen_shared: screenShared,
        form_factor: formFactor
    } : null

    function send(): void {
        if (fields)
            Bridge.call(Bridge.rootPath, "Body1.Report", [fields], null);
    }

    onFieldsChanged: send()
    Component.onCompleted: send()
}
