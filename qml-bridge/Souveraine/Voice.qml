pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// Push-to-talk. A `souveraine listen` process records, sends the words to `Agent`'s conversation, and speaks the
// reply. It runs only until it has spoken.
Singleton {
    id: root

    // "idle", "starting", "listening", "transcribing", "waiting" (for the reply) or "speaking".
    readonly property string stage: own.stage
    readonly property bool isRecording: stage === "starting" || stage === "listening"
    // How loud the microphone is, from 0 to 1.
    readonly property real level: stage === "listening" ? own.level : 0
    // While this is true it does not start, and becoming true ends the recording and the speech.
    property bool isBlocked: Body.mustHide

    signal heard(text: string)
    // The words matched a reflex, so no turn runs. `isDone` is false if its action failed or was refused.
    signal reflexRan(reply: string, isDone: bool)
    signal failed(reason: string)

    // Stops any speech, and records until `finish`. Unless `isHeld` is true, a pause ends the recording too.
    function start(isHeld: bool): void {
        // Ending the process while it transcribes would lose what was said.
        if (isBlocked || isRecording || stage === "transcribing")
            return;
        cancel();
        const agent = Bridge.properties(Agent.path, "Agent1").Id ?? Agent.wanted;
        const option = (name, value) => value ? [name, value] : [];
        own.next = [Bridge.program, "listen", "--json", "--levels"].concat(isHeld ? ["--hold"] : [], option("--conversation", Agent.conversation), option("--agent", agent));
        own.stage = "starting";
        if (!process.running)
            own.runNext();
    }

    // Ends the recording and sends what was said.
    function finish(): void {
        if (own.next) {
            cancel();
        } else if (isRecording) {
            own.stage = "transcribing";
            process.write("\n");
        }
    }

    // Stops the speech. The turn goes on.
    function silence(): void {
        if (stage === "speaking")
            cancel();
    }

    // Discards the recording, or stops the speech. A turn that has begun goes on.
    function cancel(): void {
        own.next = null;
        own.stage = "idle";
        own.isCancelled = true;
        // This sends SIGTERM. `running` stays true until the process has exited.
        process.running = false;
    }

    onIsBlockedChanged: isBlocked && cancel()

    QtObject {
        id: own

        property string stage: "idle"
        property real level: 0
        // The command that waits for the previous process to exit, so that only one has the microphone.
        property var next: null
        // A cancelled process may still print lines, and exits with a failure. Both are ignored.
        property bool isCancelled: false
        property bool hasSucceeded: false
        property string reason

        function runNext(): void {
            process.command = next;
            next = null;
            level = 0;
            isCancelled = false;
            hasSucceeded = false;
            reason = "";
            process.running = true;
        }

        function read(line: var): void {
            if (line.type === "listening" && stage === "starting") {
                stage = "listening";
            } else if (line.type === "level") {
                level = Math.max(0, Math.min(1, line.level));
            } else if (line.type === "transcribing" || line.type === "speaking") {
                stage = line.type;
            } else if (line.type === "heard") {
                stage = "waiting";
                root.heard(line.text);
            } else if (line.type === "reflex") {
                root.reflexRan(line.reply, line.done !== false);
            }
        }

        function handleExit(): void {
            if (next) {
                runNext();
                return;
            }
            // A turn or a reflex that fails also fails the process, without a reason. The transcript has that.
            const isExplained = reason === "" && (stage === "waiting" || stage === "speaking");
            stage = "idle";
            if (!isCancelled && !hasSucceeded && !isExplained)
                root.failed(reason || `\`${Bridge.program} listen\` failed.`);
        }
    }

    Process {
        id: process

        stdinEnabled: true
        stdout: SplitParser {
            onRead: line => own.isCancelled || own.read(JSON.parse(line))
        }
        stderr: SplitParser {
            onRead: line => own.reason = /^error: (.*)/.exec(line)?.[1] ?? own.reason
        }
        onRunningChanged: {
            if (!running)
                own.handleExit();
        }
        // Not `onExited`, because qmllint cannot resolve the type of that signal's second parameter.
        Component.onCompleted: exited.connect((code, status) => own.hasSucceeded = code === 0 && status === 0)
    }
}
