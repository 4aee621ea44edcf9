pragma Singleton

import Quickshell

// What the service believes about the device. While the service is offline, every belief is unknown.
Singleton {
    // The beliefs by key. Each has `value`, `confidence`, `trend`, `age_seconds`, `sources` and `conflicts`.
    readonly property var beliefs: Bridge.online ? (Bridge.properties(Bridge.rootPath, "Body1").Beliefs ?? {}) : ({})
    // The device's current problems, such as a low battery: a short description for each concern's name.
    readonly property var concerns: Bridge.online ? (Bridge.properties(Bridge.rootPath, "Body1").Concerns ?? {}) : ({})
    readonly property bool isStrained: ["thermal", "memory", "disk"].some(kind => (value(`strain.${kind}`) ?? "none") !== "none")
    // Whether private text must be hidden: the session is locked, or the lock state is unknown and the user
    // is away. It uses the last known values, so that a crash of the service does not reveal the text.
    readonly property bool mustHide: lastValue("session.locked") ?? lastValue("user.presence") === "away"

    // A belief's value, or undefined while it is unknown.
    function value(key: string): var {
        return beliefs[key]?.value;
    }

    // Like `value`, but while the service is offline it returns the last value that the service reported.
    function lastValue(key: string): var {
        return Bridge.properties(Bridge.rootPath, "Body1").Beliefs?.[key]?.value;
    }
}
