pragma Singleton

// The thoughts: messages to the user from the agent's background work.
Query {
    // Newest first. Each has `id`, `time`, `source`, `urgency`, `text`, and `waiting` (true until it is
    // shown).
    readonly property var thoughts: value ?? []

    function dismiss(id: string, done: var): void {
        Bridge.act(Agent.path, "Inbox1.Dismiss", [id], done);
    }

    method: "Inbox1.List"
    renewOn: ["Memory1.Committed", "Inbox1.Surfaced"]
}
