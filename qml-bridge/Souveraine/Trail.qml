pragma Singleton

import Quickshell

// The log of actions, and undo.
Singleton {
    // The last 200 actions, newest first, with the keys of Trail1.List.
    readonly property var actions: Array.from(list.value ?? []).reverse()
    // Why the list could not be loaded, or "".
    readonly property string error: list.error

    // Returns "possible", "done", "unconfirmed" or "overtaken". An action that is too old to be in the list
    // counts as "possible".
    function undoState(action: string): string {
        return actions.find(it => it.id === action)?.undo ?? "possible";
    }

    function undo(action: string, done: var): void {
        Bridge.act(Bridge.rootPath, "Trail1.Undo", [action, {}], error => {
            list.renew();
            done?.(error);
        });
    }

    Query {
        id: list

        method: "Trail1.List"
        args: [{ limit: 200 }]
        renewOn: ["Trail1.Ended"]
    }
}
