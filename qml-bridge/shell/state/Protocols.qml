pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"

// What the compositor offers. QML cannot list its protocols, so the bridge does.
Singleton {
    id: root

    // False until the bridge has answered, or has failed to start. Create no window before then.
    property bool isKnown: false
    // GNOME lacks it. If the bridge cannot tell, the compositor is taken to have it.
    property bool hasLayerShell: true

    function ask(): void {
        if (!Bridge.started && Bridge.trouble === "")
            return;
        Bridge.request({ type: "protocols" }, names => {
            if (names?.length > 0)
                hasLayerShell = names.includes("zwlr_layer_shell_v1");
            isKnown = true;
        });
    }

    Component.onCompleted: ask()

    Connections {
        function onStartedChanged(): void {
            root.ask();
        }

        function onTroubleChanged(): void {
            if (!root.isKnown)
                root.ask();
        }

        target: Bridge
    }
}
