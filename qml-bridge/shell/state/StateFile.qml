import QtQuick
import Quickshell.Io

// A few values that the shell remembers across restarts. Losing them does no harm.
FileView {
    property var values: ({})

    function change(changes: var): void {
        values = Object.assign({}, values, changes);
        setText(JSON.stringify(values));
    }

    blockLoading: true
    blockWrites: true
    printErrors: false
    Component.onCompleted: {
        try {
            values = Object.assign({}, JSON.parse(text()));
        } catch (missingOrDamaged) {}
    }
}
