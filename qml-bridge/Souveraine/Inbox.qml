pragma Singleton

import Quickshell

// What the agent noticed in the background.
Singleton {
    // The newest first: `id`, `time`, `source`, `urgency`, `text`, and whether it is `waiting` to surface.
    readonly property var thoughts: list.value ?? []
    // Why the list could not be had, or "".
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
