pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// Runs short programs, without a shell.
Singleton {
    id: root

    readonly property Component template: Process {
        property bool isOk: false
        property var done

        stdout: StdioCollector { id: output }
        stderr: StdioCollector { id: errors }
        Component.onCompleted: exited.connect((code, status) => isOk = code === 0 && status === 0)
        onRunningChanged: {
            if (running)
                return;
            done.call(null, { isOk: isOk, output: output.text, errors: errors.text.trim() });
            destroy();
        }
    }

    // A promise of `isOk`, `output` and `errors`. A program that cannot be started is not ok.
    function run(command: var): var {
        return new Promise(resolve => template.createObject(root, { command: command, done: resolve, running: true }));
    }
}
