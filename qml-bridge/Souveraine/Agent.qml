pragma Singleton

import QtQuick
import Quickshell

// The agent and one of its conversations. After a restart of either side it catches up by itself.
// In the whole module, a `done` is optional, and gets the reason for a failure or "".
Singleton {
    id: root

    // The name or id of the agent to talk to. Empty is the default one.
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

    // The id of the conversation that is followed: the current one, until `open` picks another.
    readonly property string conversation: own.picked || own.current
    readonly property Transcript transcript: follower.transcript
    // The newest speech, as far as it has come.
    readonly property string reply: transcript.reply
    // The running turn's id, or empty.
    readonly property string turn: Bridge.online ? (own.properties.Turns?.[conversation] ?? "") : ""
    readonly property bool busy: turn !== ""
    // Why there is nothing to show yet, such as a model that is loading, or empty.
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

    // The person clicked a notification, and its conversation is now the one that is followed.
    signal summoned

    // Starts a turn or joins the running one.
    function send(text: string, done: var): void {
        own.act("Send", [own.picked, text, {}], done);
    }

    // Asks the agent to let the person speak, at its next step.
    function raiseHand(): void {
        own.act("RaiseHand", [turn], null);
    }

    function stop(): void {
        own.act("Stop", [turn], null);
    }

    function newConversation(): void {
        own.act("NewConversation", [], null);
    }

    // Follows an earlier conversation. It becomes the current one once something is said in it.
    function open(conversation: string): void {
        own.picked = conversation === own.current ? "" : conversation;
    }

    // Puts the page before the transcript's first row in front of it.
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
