pragma Singleton

import Quickshell

// What was done through the gate, and the way to take it back.
Singleton {
    // The last 200, the newest first, with the keys of Trail1.List.
    readonly property var actions: Array.from(list.value ?? []).reverse()
    // Why the list could not be had, or "".
    readonly property string error: list.error

    // "possible", "done", "unconfirmed" or "overtaken". An action too old for the list may be tried.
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
