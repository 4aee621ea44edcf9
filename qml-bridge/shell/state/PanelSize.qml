pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// The width that the user gave the panel, with its margins. It is kept across restarts.
Singleton {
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
        file.setText(`${width}\n`);
    }

    Component.onCompleted: {
        const saved = parseInt(file.text());
        if (saved > 0)
            resize(saved);
    }

    FileView {
        id: file

        path: Quickshell.statePath("panel-width")
        blockLoading: true
        printErrors: false
        onSaveFailed: error => Shell.complain(`The panel's width cannot be saved: ${FileViewError.toString(error)}`)
    }
}
