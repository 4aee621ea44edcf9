pragma Singleton

import Quickshell

// The agent's memory. For a file's text or a change's diff, use a `Query`.
Singleton {
    // Each has `path`, `description`, `tags`, `read_only` and `length`.
    readonly property var files: list.value ?? []
    // The last 100 commits, newest first. Each has `commit`, `time`, `author`, `summary` and `outside`.
    readonly property var changes: log.value ?? []
    // Why the lists could not be loaded, or "".
    readonly property string error: list.error || log.error

    // Reverts one change, with a new commit.
    function revert(commit: string, done: var): void {
        Bridge.act(Agent.path, "Memory1.Revert", [commit], done);
    }

    Query {
        id: list

        method: "Memory1.List"
        args: [""]
        renewOn: ["Memory1.Committed"]
    }

    Query {
        id: log

        method: "Memory1.Log"
        args: ["", 100]
        renewOn: ["Memory1.Committed"]
    }
}
