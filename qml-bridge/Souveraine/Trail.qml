pragma Singleton

// The log of actions, and undo.
Query {
    // The last 200 actions, newest first, with the keys of Trail1.List.
    readonly property var actions: Array.from(value ?? []).reverse()

    // Returns "possible", "done", "unconfirmed" or "overtaken". An action that is too old to be in the list
    // counts as "possible".
    function undoState(action: string): string {
        return actions.find(it => it.id === action)?.undo ?? "possible";
    }

    function undo(action: string, done: var): void {
        Bridge.act(Bridge.rootPath, "Trail1.Undo", [action, {}], error => {
            renew();
            done?.(error);
        });
    }

    method: "Trail1.List"
    args: [{ limit: 200 }]
    renewOn: ["Trail1.Ended"]
}
