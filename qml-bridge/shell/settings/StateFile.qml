import QtQuick
import Quickshell
import Quickshell.Io

// A few values that the shell remembers across restarts. Losing them does no harm.
Scope {
    id: root

    required property string name
    property var values: ({})

    function change(changes: var): void {
        values = Object.assign({}, values, changes);
        file.setText(JSON.stringify(values));
    }

    Component.onCompleted: {
        try {
            values = Object.assign({}, JSON.parse(file.text()));
        } catch (missingOrDamaged) {
            values = {};
        }
    }

    FileView {
        id: file

        path: Quickshell.statePath(`${root.name}.json`)
        blockLoading: true
        blockWrites: true
        printErrors: false
    }
}
