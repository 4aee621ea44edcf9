//@ pragma ShellId souveraine

pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "shell"
import "shell/consent"
import "shell/desk"
import "shell/kit"
import "shell/lock"
import "shell/notifications"
import "shell/panel"
import "shell/state"
import "shell/voice"

ShellRoot {
    id: root

    readonly property bool hasLayers: Protocols.isKnown && Protocols.hasLayerShell
    readonly property bool hasOnlyWindows: Protocols.isKnown && !Protocols.hasLayerShell
    // Wakes the notification server at once after a reload. Until then Quickshell discards what arrives.
    readonly property bool isServing: Notifications.isServing

    // There is no bar to open the panel from.
    onHasOnlyWindowsChanged: hasOnlyWindows && Shell.open("conversation", null)

    LazyLoader {
        active: root.hasLayers && !Shell.isGuest

        Desk {}
    }

    // It does not wait for `Protocols`, so that a restarted shell can be unlocked even if the bridge hangs.
    LazyLoader {
        active: !Shell.isGuest

        LockPart {}
    }

    SheetLoader {
        name: "panel"
        isAvailable: root.hasLayers
        sheet: Panel {}
    }

    LazyLoader {
        active: root.hasOnlyWindows && Shell.sheet === "panel"

        PanelToplevel {}
    }

    Overlay {}

    ConsentPrompt {}

    Remote {}
}
