pragma Singleton

import QtQuick
import Quickshell

// The agent and its current conversation. After a restart of either side it catches up by itself.
Singleton {
    id: root

    // The name or id of the agent to talk to. Empty is the default one.
    property string wanted: Quickshell.env("SOUVERAINE_AGENT") ?? ""

    readonly property string path: {
        const isWanted = it => it.Id === wanted || it.Name?.toLowerCase() === wanted.toLowerCase();
        const named = Object.keys(Bridge.objects).find(path => isWanted(Bridge.properties(path, "Agent1")));
        return (wanted === "" ? Bridge.properties(Bridge.rootPath, "Service1").DefaultAgent : named) ?? "";
    }
    readonly property string name: follower.agent.Name ?? ""
    readonly property string glyphs: follower.agent.Glyphs ?? ""
    readonly property string conversation: follower.agent.CurrentConversation ?? ""
    // The running turn's id, or empty.
    readonly property string turn: Bridge.online ? (follower.agent.Turns?.[conversation] ?? "") : ""
    readonly property bool busy: turn !== ""
    // Why there is nothing to show yet, such as a model that is loading, or empty.
    property string progress: ""
    // The running turn's requests for consent, each with an `asker` and an `action`.
    readonly property var requests: (Bridge.properties(Bridge.rootPath, "Consent1").Pending ?? []).filter(request => request.turn === turn)
    readonly property Transcript transcript: Transcript {}

    // Starts a turn or joins the running one. `done` gets an error's text, or "" once it is saved.
    function send(text: string, done: var): void {
        follower.call("Send", ["", text, {}], (result, error) => done?.(error));
    }

    function raiseHand(): void {
        follower.call("RaiseHand", [turn], null);
    }

    function stop(): void {
        follower.call("Stop", [turn], null);
    }

    function newConversation(): void {
        follower.call("NewConversation", [], null);
    }

    QtObject {
        id: follower

        readonly property var agent: Bridge.properties(root.path, "Agent1")
        readonly property string subject: Bridge.online && root.path !== "" ? `${root.path} ${root.conversation}` : ""
        // Signals that came while the history was on its way, or null.
        property var held: null
        // The running turn, and the last of its events that the transcript has.
        property string turn: ""
        property real sequence: 0
        // The turns that the history already told of. Of these, only the running one has more to say.
        property var recorded: new Set()

        function call(method: string, args: var, done: var): void {
            if (root.path === "")
                done?.(null, Bridge.trouble || `There is no agent ${root.wanted}.`);
            else
                Bridge.call(root.path, "Agent1", method, args, done);
        }

        function catchUp(): void {
            if (subject === "")
                return;
            const queue = [];
            held = queue;
            call("History", [root.conversation, {}], result => {
                if (held !== queue)
                    return;
                held = null;
                if (result) {
                    restore(result[0], result[1]);
                    queue.forEach(([name, args]) => apply(name, args));
                }
            });
        }

        function restore(entries: var, state: var): void {
            root.transcript.reset();
            entries.forEach(entry => root.transcript.record(entry));
            root.transcript.stream("reasoning", state.reasoning ?? "");
            root.transcript.stream("assistant", state.text ?? "");
            root.progress = state.progress?.detail ?? "";
            turn = state.turn ?? "";
            sequence = state.sequence ?? 0;
            recorded = new Set(entries.map(entry => entry.turn));
        }

        function apply(name: string, args: var): void {
            const [of, number] = args;
            if (name === "Recorded" && args[2] === root.conversation && of !== turn && !recorded.has(of)) {
                turn = of;
                sequence = 0;
            }
            if (of !== turn || name === "Finished" || number <= sequence)
                return;
            sequence = number;
            root.progress = name === "Progress" ? args[3] : "";
            if (name === "Text")
                root.transcript.stream("assistant", args[2]);
            else if (name === "Reasoning")
                root.transcript.stream("reasoning", args[2]);
            else if (name === "Recorded")
                root.transcript.record(args[3]);
        }

        onSubjectChanged: catchUp()
        Component.onCompleted: catchUp()
    }

    Connections {
        function onReceived(path: string, interfaceName: string, name: string, args: var): void {
            if (path !== root.path || interfaceName !== "Agent1")
                return;
            if (follower.held)
                follower.held.push([name, args]);
            else
                follower.apply(name, args);
        }

        target: Bridge
    }
}
