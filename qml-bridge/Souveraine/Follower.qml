import QtQuick
import Quickshell

// Keeps a transcript in sync with one conversation. It loads the history, and then applies live signals.
// `Agent` has one. Create another to show a second conversation.
Scope {
    id: root

    // An agent's D-Bus object, and the id of one of its conversations.
    required property string path
    required property string conversation

    readonly property Transcript transcript: Transcript {}
    // The stage and the detail text of the last Progress signal. The next signal clears them.
    property string stage
    property string progress

    function loadEarlier(): void {
        if (transcript.hasEarlier && own.call === 0 && own.subject !== "")
            own.fetch({ before: transcript.oldest }, entries => entries && transcript.prepend(entries, entries.length === own.page));
    }

    Component.onCompleted: own.catchUp()
    Component.onDestruction: Bridge.forget(own.call)

    QtObject {
        id: own

        readonly property int page: 200
        readonly property string subject: Bridge.online && root.path !== "" ? `${root.path} ${root.conversation}` : ""
        property int call: 0
        // The signals that arrived while the history was loading. Null when it is not loading.
        property var queued: null
        // For each turn that can still send events, the sequence number of the last event in the transcript.
        property var lastSequence: ({})

        // Loads a page of history. `done` gets the entries and the turn's state, or only an error message.
        function fetch(options: var, done: var): void {
            Bridge.forget(call);
            call = Bridge.call(root.path, "Agent1.History", [root.conversation, Object.assign({ limit: page }, options)], (result, error) => {
                call = 0;
                done(result?.[0], result?.[1], error);
            });
        }

        function catchUp(): void {
            if (subject === "")
                return;
            queued = [];
            fetch({}, (entries, state, error) => {
                const queue = queued;
                queued = null;
                if (!Bridge.online)
                    return;
                const failure = { id: "", type: "finished", outcome: "failed", detail: `This conversation cannot be read: ${error}` };
                restore(entries ?? [failure], state ?? {});
                queue.forEach(([name, args]) => apply(name, args));
            });
        }

        function restore(entries: var, state: var): void {
            root.transcript.restore(root.conversation, entries, entries.length === page);
            root.transcript.stream("reasoning", state.reasoning ?? "");
            root.transcript.stream("assistant", state.text ?? "");
            root.stage = state.progress?.stage ?? "";
            root.progress = state.progress?.detail ?? "";
            lastSequence = state.turn ? { [state.turn]: state.sequence } : {};
        }

        function apply(name: string, args: var): void {
            const [turn, sequence] = args;
            if (name === "Recorded") {
                if (args[2] !== root.conversation || root.transcript.has(args[3].id))
                    return;
                root.transcript.record(args[3]);
            } else if (!(sequence > lastSequence[turn])) {
                return;
            } else if (name !== "Progress") {
                root.transcript.stream(name === "Text" ? "assistant" : "reasoning", args[2]);
            }
            lastSequence[turn] = Math.max(sequence, lastSequence[turn] ?? 0);
            root.stage = name === "Progress" ? args[2] : "";
            root.progress = name === "Progress" ? args[3] : "";
        }

        onSubjectChanged: catchUp()
    }

    Connections {
        function onReceived(path: string, name: string, args: var): void {
            const member = path === root.path && /^Agent1\.(Text|Reasoning|Progress|Recorded)$/.exec(name)?.[1];
            if (name === "Agent1.Synced" && path === root.path && args[0] === root.conversation)
                own.catchUp();
            else if (member && own.queued)
                own.queued.push([member, args]);
            else if (member)
                own.apply(member, args);
        }

        target: Bridge
    }
}
