pragma Singleton

import Quickshell

// The width that the user gave the panel, with its margins. It is kept across restarts.
Singleton {
    id: root

    readonly property int usual: Shell.isGuest ? 460 : 528
    readonly property int minimum: 420
    readonly property int maximum: 1100
    // Zero until the user has chosen one.
    property int chosen: 0
    readonly property int width: chosen || usual

    function resize(wanted: real): void {
        chosen = Math.max(minimum, Math.min(maximum, wanted));
    }

    function save(): void {
        file.change({ width: width });
    }

    StateFile {
        id: file

        path: Quickshell.statePath("panel.json")
        onValuesChanged: values.width > 0 && root.resize(values.width)
    }
}
