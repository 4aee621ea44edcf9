pragma Singleton

import Quickshell

// The requests that wait for the owner's answer. Show all of a request, as plain text.
Singleton {
    // The oldest first: `id`, `agent`, `turn` and `method`; `asker`; `action`, exactly what will
    // happen; and `always`, what that answer would cover, unless it cannot be given.
    // If `lasting` is true, every yes counts as "always".
    readonly property var requests: Bridge.online ? (Bridge.properties(Bridge.rootPath, "Consent1").Pending ?? []) : []

    // Says that a request is on the screen. Otherwise the service makes a notification of it.
    function shown(id: string): void {
        Bridge.act(Bridge.rootPath, "Consent1.Shown", [id], null);
    }

    // The choice is "once", "always" or "no".
    function answer(id: string, choice: string, done: var): void {
        Bridge.act(Bridge.rootPath, "Consent1.Answer", [id, choice], done);
    }
}
