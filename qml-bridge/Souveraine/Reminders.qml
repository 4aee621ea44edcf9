pragma Singleton

import Quickshell

// The agent's reminders on this device.
Singleton {
    // Soonest first. Each has `name`, `text`, `when`, `repeats`, and `next` unless it waits for an event.
    readonly property var coming: (list.value ?? []).filter(schedule => schedule.kind === "reminder")
    // Why the list could not be loaded, or "".
    readonly property string error: list.error

    function cancel(name: string, done: var): void {
        Bridge.act(Agent.path, "Schedule1.Cancel", [name], done);
    }

    Query {
        id: list

        path: Agent.path
        method: "Schedule1.List"
        renewOn: ["Schedule1.Changed"]
    }
}
