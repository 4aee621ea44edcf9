pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// Runs short programs, without a shell.
Singleton {
    id: root

    // A promise of `isOk`, `output` and `errors`. A program that cannot be started is not ok.
    function run(command: var): var {
        return new Promise(resolve => {
            const job = template.createObject(root, { command: command }) as Job;
            job.ended.connect(resolve);
            job.running = true;
        });
    }

    component Job: Process {
        property bool isOk: false

        signal ended(outcome: var)

        stdout: StdioCollector { id: output }
        stderr: StdioCollector { id: errors }
        Component.onCompleted: exited.connect((code, status) => isOk = code === 0 && status === 0)
        onRunningChanged: {
            if (running)
                return;
            ended({ isOk: isOk, output: output.text, errors: errors.text.trim() });
            destroy();
        }
    }

    Component {
        id: template

        Job {}
    }
}
