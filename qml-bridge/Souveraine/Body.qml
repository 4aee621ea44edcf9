pragma Singleton

import Quickshell

// What the service believes about the device. With the service away, nothing is known.
Singleton {
    // By key: `value`, `confidence`, `trend`, `age_seconds`, `sources` and `conflicts`.
    readonly property var beliefs: Bridge.online ? (Bridge.properties(Bridge.rootPath, "Body1").Beliefs ?? {}) : ({})
    // What is wrong now, in a few words, by name.
    readonly property var concerns: Bridge.online ? (Bridge.properties(Bridge.rootPath, "Body1").Concerns ?? {}) : ({})
    readonly property bool isStrained: ["thermal", "memory", "disk"].some(kind => (value(`strain.${kind}`) ?? "none") !== "none")
    // Whether private text must stay off the screen: the session is locked, or that is unknown and
    // the person is away. A service that dies unlocks nothing.
    readonly property bool mustHide: lastValue("session.locked") ?? lastValue("user.presence") === "away"

    // A belief's value, or undefined while it is unknown.
    function value(key: string): var {
        return beliefs[key]?.value;
    }

    // The same, but with the service away it is what the service said last.
    function lastValue(key: string): var {
        return Bridge.properties(Bridge.rootPath, "Body1").Beliefs?.[key]?.value;
    }
}
