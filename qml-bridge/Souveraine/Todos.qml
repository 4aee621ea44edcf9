pragma Singleton

// The agent's open todos.
Query {
    // Each has `name`, `text`, `energy`, `status`, `heat` and `touched`.
    readonly property var open: value ?? []

    function add(text: string, done: var): void {
        Bridge.act(Agent.path, "Todo1.Add", [text, {}], done);
    }

    // The status is "open", "done" or "dropped".
    function mark(name: string, status: string, done: var): void {
        Bridge.act(Agent.path, "Todo1.Mark", [name, status], done);
    }

    method: "Todo1.List"
    args: [{}]
    renewOn: ["Memory1.Committed"]
}
