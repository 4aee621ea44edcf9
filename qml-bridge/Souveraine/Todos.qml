pragma Singleton

import Quickshell

// The agent's open todos.
Singleton {
    // Each has `name`, `text`, `energy`, `status`, `heat` and `touched`.
    readonly property var open: list.value ?? []
    // Why the list could not be loaded, or "".
    readonly property string error: list.error

    function add(text: string, done: var): void {
        Bridge.act(Agent.path, "Todo1.Add", [text, {}], done);
    }

    // The status is "open", "done" or "dropped".
    function mark(name: string, status: string, done: var): void {
        Bridge.act(Agent.path, "Todo1.Mark", [name, status], done);
    }

    Query {
        id: list

        path: Agent.path
        method: "Todo1.List"
        args: [{}]
        renewOn: ["Memory1.Committed"]
    }
}
