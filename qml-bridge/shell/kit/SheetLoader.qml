import QtQuick
import Quickshell
import "../state"

// Has a sheet exist only while it can be seen, so that a closed one costs nothing.
Scope {
    id: root

    // The value of `Shell.sheet` that opens it.
    required property string name
    property alias sheet: loader.component
    property real reveal: Shell.sheet === name ? 1 : 0

    Behavior on reveal { NumberAnimation { duration: Theme.calm; easing.type: Easing.OutCubic } }

    LazyLoader {
        id: loader

        // It leaves at once for another sheet, whose keyboard it would take along later.
        active: Shell.sheet === root.name || (Shell.sheet === "" && root.reveal > 0)
    }
}
