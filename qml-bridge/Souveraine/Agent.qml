pragma Singleton

import QtQuick
import Quickshell

// The agent and one of its conversations. It reloads its state when the service or the shell restarts.
// Throughout this module, `done` is an optional callback. It gets the reason for a failure, or "" on success.
Singleton {
    id: root

    // The name or id of the agent to talk to. Empty selects the default agent.
    property string wanted: Quickshell.env("SOUVERAINE_AGENT") ?? ""

    // Every agent: `path`, `id`, `name` and `glyphs`.
    readonly property var all: Object.keys(Bridge.objects).map(path => {
        const it = Bridge.properties(path, "Agent1");
        return { path: path, id: it.Id, name: it.Name, glyphs: it.Glyphs };
    }).filter(it => it.id).sort((a, b) => a.name.localeCompare(b.name))
    // The agent's D-Bus object, or empty if there is no such agent.
    readonly property string path: {
        const named = all.find(it => it.id === wanted || it.name.toLowerCase() === wanted.toLowerCase());
        return (wanted === "" ? Bridge.properties(Bridge.rootPath, "Service1").DefaultAgent : named?.path) ?? "";
    }
    readonly property string name: own.properties.Name ?? ""
    readonly property string glyphs: own.properties.Glyphs ?? ""

    // The id of the conversation in `transcript`. It is the agent's current one, until `open` picks another.
    readonly property string conversation: own.picked || own.current
    readonly property Transcript transcript: follower.transcript
    // The text of the latest reply. It grows while the reply streams.
    readonly property string reply: transcript.reply
    // The running turn's id, or empty.
    readonly property string turn: Bridge.online ? (own.properties.Turns?.[conversation] ?? "") : ""
    readonly property bool busy: turn !== ""
    // What the running turn is waiting for, such as a model that is loading. Empty if it is not waiting.
    readonly property string progress: busy ? follower.progress : ""
    // "offline", "asking" (for consent), "strained", "thinking", "reflecting" or "idle".
    readonly property string presence: {
        if (!Bridge.online || path === "")
            return "offline";
        if (Consent.requests.some(request => request.agent === own.properties.Id))
            return "asking";
        if (busy && follower.stage === "strain")
            return "strained";
        if (Object.keys(own.properties.Turns ?? {}).length > 0)
            return "thinking";
        return own.properties.Pass ? "reflecting" : Body.isStrained ? "strained" : "idle";
    }

    // The user clicked a notification, and `conversation` has switched to the one that it belongs to.
    signal summoned

    // Sends a message. It starts a turn, or joins the running one. `attachments` is optional: the `all` of an
    // `Attachments`. With attachments, the text may be empty.
    function send(text: string, done: var, attachments: var): void {
        own.act("Send", [own.picked, text, attachments?.length ? { attachments: attachments } : {}], done);
    }

    // Sends a message from `Transcript.questionAt` again, with its attachments.
    function resend(question: var, done: var): void {
        const [from, to] = [path, conversation];
        const read = hash => new Promise((resolve, reject) => Bridge.call(from, "Agent1.ReadBlob", [to, hash], (result, error) => result ? resolve(result[0]) : reject(error)));
        const load = it => Promise.all(it.hashes.map(read)).then(pictures => ({ source: it.source, text: it.text, pictures: pictures }));
        Promise.all(question.attachments.map(load)).then(all => Bridge.act(from, "Agent1.Send", [to, question.text, { attachments: all }], done), done);
    }

    // Asks the agent to pause at its next step, so that the user can speak.
    function raiseHand(): void {
        own.act("RaiseHand", [turn], null);
    }

    function stop(): void {
        own.act("Stop", [turn], null);
    }

    function newConversation(): void {
        own.act("NewConversation", [], null);
    }

    // Switches to an earlier conversation. It becomes the agent's current one once a message is sent in it.
    function open(conversation: string): void {
        own.picked = conversation === own.current ? "" : conversation;
    }

    // Loads the previous page of history into the start of `transcript`.
    function loadEarlier(): void {
        follower.loadEarlier();
    }

    onPathChanged: own.picked = ""

    QtObject {
        id: own

        readonly property var properties: Bridge.properties(root.path, "Agent1")
        readonly property string current: properties.CurrentConversation ?? ""
        property string picked

        function act(method: string, args: var, done: var): void {
            if (root.path === "")
                done?.(Bridge.trouble || `There is no agent ${root.wanted}.`);
            else
                Bridge.act(root.path, `Agent1.${method}`, args, done);
        }

        onCurrentChanged: picked = ""
    }

    Follower {
        id: follower

        path: root.path
        conversation: root.conversation
    }

    Connections {
        function onReceived(path: string, name: string, args: var): void {
            if (name !== "Agent1.Opened")
                return;
            if (path !== root.path)
                root.wanted = Bridge.properties(path, "Agent1").Id;
            root.open(args[0]);
            root.summoned();
        }

        target: Bridge
    }
}
