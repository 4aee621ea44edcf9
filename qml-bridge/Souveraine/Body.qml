pragma Singleton

import Quickshell

// What the service believes about the device. With the service away, nothing is known.
Singleton {
    // By key: value, confidence, trend, age_seconds, sources and conflicts.
    readonly property var beliefs: Bridge.online ? (Bridge.properties(Bridge.rootPath, "Body1").Beliefs ?? {}) : ({})

    // A belief's value, or undefined while it is unknown.
    function value(key: string): var {
        return beliefs[key]?.value;
    }
}
