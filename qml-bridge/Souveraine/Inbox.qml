pragma Singleton

import Quickshell

// The thoughts: messages to the user from the agent's background work.
Singleton {
    // Newest first. Each has `id`, `time`, `source`, `urgency`, `text`, and `waiting` (true until it is
    // shown).
    readonly property var thoughts: list.value ?? []
    // Why the list could not be loaded, or "".
    readonly property string error: list.error

    function dismiss(id: string, done: var): void {
        Bridge.act(Agent.path, "Inbox1.Dismiss", [id], done);
    }

    Query {
        id: list

        path: Agent.path
        method: "Inbox1.List"
        renewOn: ["Memory1.Committed", "Inbox1.Surfaced"]
    }
}
