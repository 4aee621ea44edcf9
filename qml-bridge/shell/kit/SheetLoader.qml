import QtQuick
import Quickshell
import "../state"

// Creates a sheet only while it is visible, so that a closed sheet costs nothing.
Scope {
    id: root

    // The value of `Shell.sheet` that opens it.
    required property string name
    property bool isAvailable: true
    property alias sheet: loader.component
    readonly property Sheet item: loader.item as Sheet
    property real reveal: Shell.sheet === name ? 1 : 0

    Behavior on reveal { NumberAnimation { duration: Theme.calm; easing.type: Easing.OutCubic } }

    Binding { target: root.item; property: "reveal"; value: root.reveal }

    LazyLoader {
        id: loader

        // Unload at once if another sheet opens. Closing later would take the keyboard focus from that sheet.
        // Likewise before a capture, which would show the sheet sliding out.
        active: root.isAvailable && (Shell.sheet === root.name || (Shell.sheet === "" && root.reveal > 0 && !Capture.needsClearScreen))
    }
}
