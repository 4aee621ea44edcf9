pragma Singleton

// The agent's reminders on this device.
Query {
    // Soonest first. Each has `name`, `text`, `when`, `repeats`, and `next` unless it waits for an event.
    readonly property var coming: (value ?? []).filter(schedule => schedule.kind === "reminder")

    function cancel(name: string, done: var): void {
        Bridge.act(Agent.path, "Schedule1.Cancel", [name], done);
    }

    method: "Schedule1.List"
    renewOn: ["Schedule1.Changed"]
}
