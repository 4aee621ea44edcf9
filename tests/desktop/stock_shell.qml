// A shell with nothing but IpcHandlers, which answer in the shape of the stock SouveraineOS shell.
import Quickshell
import Quickshell.Io

ShellRoot {
    id: root

    property bool locked: false
    property var pinned: []
    property var stack: ({ id: "stack-1", name: "Tools", members: ["kitty"] })
    property var cookies: []

    function guarded(change) {
        if (locked)
            return JSON.stringify({ ok: false, reason: "screen-locked" });
        change();
        return JSON.stringify({ ok: true });
    }

    IpcHandler {
        target: "dock"

        function manifest(): string {
            return JSON.stringify({ pinned: "shown", pinnedApps: root.pinned, stacks: [root.stack] });
        }
        function pin(appId: string): string {
            return root.guarded(() => root.pinned.push(appId));
        }
        function unpin(appId: string): string {
            return root.guarded(() => root.pinned = root.pinned.filter(app => app !== appId));
        }
        function addToStack(stackId: string, appId: string): string {
            return root.guarded(() => root.stack.members.push(appId));
        }
        function removeFromStack(stackId: string, appId: string): string {
            return root.guarded(() => root.stack.members = root.stack.members.filter(app => app !== appId));
        }
        function renameStack(stackId: string, newName: string): string {
            return root.guarded(() => root.stack.name = newName);
        }
    }

    IpcHandler {
        target: "session"

        function state(): string {
            return JSON.stringify({ locked: root.locked, inhibitors: root.cookies });
        }
        function lock(): string {
            root.locked = true;
            return JSON.stringify({ ok: true, status: "requested" });
        }
        function inhibit(what: string, reason: string): string {
            root.cookies.push("1");
            return JSON.stringify({ ok: true, cookie: "1" });
        }
        function uninhibit(cookie: string): string {
            root.cookies = root.cookies.filter(held => held !== cookie);
            return JSON.stringify({ ok: true });
        }
    }
}
