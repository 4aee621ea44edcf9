pragma Singleton

import Quickshell

// The consent requests that are waiting for the user's answer. Show each request in full, as plain text.
Singleton {
    // Oldest first. Each has `id`, `agent`, `turn`, `method` and `asker`. `action` says exactly what will
    // happen. `always` says what the answer "always" would allow, and is absent if that answer is not
    // offered. If `lasting` is true, any approval counts as "always".
    readonly property var requests: Bridge.online ? (Bridge.properties(Bridge.rootPath, "Consent1").Pending ?? []) : []

    // Tells the service that a request is on screen. Otherwise the service sends a notification for it.
    function shown(id: string): void {
        Bridge.act(Bridge.rootPath, "Consent1.Shown", [id], null);
    }

    // The choice is "once", "always" or "no".
    function answer(id: string, choice: string, done: var): void {
        Bridge.act(Bridge.rootPath, "Consent1.Answer", [id, choice], done);
    }
}
