pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"

// What the compositor offers. QML cannot list its protocols, so the bridge does.
Singleton {
    // False until the bridge has answered, or has failed to start. Create no window before then.
    property bool isKnown: false
    // GNOME lacks it. If the bridge cannot tell, the compositor is taken to have it.
    property bool hasLayerShell: true
    readonly property bool canAsk: Bridge.started || Bridge.trouble !== ""

    function ask(): void {
        Bridge.request({ type: "protocols" }, names => {
            hasLayerShell = names?.includes("zwlr_layer_shell_v1") ?? hasLayerShell;
            isKnown = true;
        });
    }

    onCanAskChanged: canAsk && Qt.callLater(ask)
    Component.onCompleted: canAsk && Qt.callLater(ask)
}
