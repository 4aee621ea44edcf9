pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Io
import Quickshell.Wayland
import "../../Souveraine"
import "../state"

// The session lock, and the ways to ask for it. None of them can unlock: only `Authenticator` does.
Scope {
    id: root

    // The compositor knows only Wayland's idle inhibitors. These are logind's.
    readonly property bool isInhibited: Body.value("session.inhibitors")?.some(it => it.startsWith("idle:")) ?? false

    function followCompositor(): void {
        if (session.locked)
            Locker.isSecure = session.secure;
        else if (Shell.hasOwnLock)
            Locker.release();
    }

    WlSessionLock {
        id: session

        locked: Shell.hasOwnLock
        onLockStateChanged: Qt.callLater(root.followCompositor)
        onSecureStateChanged: Qt.callLater(root.followCompositor)

        LockScreen {}
    }

    // A new monitor for each idle time, because Quickshell 0.3's never fires once its timeout has changed.
    Variants {
        model: Locker.isOn && Settings.values.lock_after > 0 && !root.isInhibited ? [Settings.values.lock_after] : []

        IdleMonitor {
            required property real modelData

            // With less, there would be no time between two locks to correct the setting.
            timeout: Math.max(modelData * 60, 5)
            respectInhibitors: true
            onIsIdleChanged: isIdle && Locker.lock()
        }
    }

    IpcHandler {
        // Returns why the session cannot be locked, or nothing.
        function now(): string {
            Locker.lock();
            return Shell.hasOwnLock ? "" : Locker.obstacle;
        }

        target: "lock"
    }

    LazyLoader {
        active: Locker.isOn

        Surface {
            manifest: ({
                surface: "lock",
                summary: "The shell's lock screen. Only the user's password unlocks it",
                methods: {
                    now: {
                        summary: "Lock the session",
                        effect: "disruptive",
                        when_locked: "allow",
                        expect: { at: "/locked", equals: true, within: 3 }
                    },
                    after: {
                        summary: "Set the idle time after which the session locks",
                        parameters: [{ name: "minutes", type: "number", min: 0, max: 1440, summary: "0 is never" }],
                        effect: "disruptive",
                        expect: { at: "/after", equals: "$minutes" },
                        undo: { method: "after", arguments: { minutes: "$before/after" } }
                    }
                }
            })
            methods: ({
                now: () => new Promise((resolve, reject) => Locker.attempt(reason => reason === "" ? resolve() : reject(reason))),
                after: args => Settings.setOrThrow("lock_after", args.minutes)
            })
            state: ({ locked: Locker.isSecure, after: Settings.values.lock_after, idle_inhibited: root.isInhibited, obstacle: Locker.obstacle })
        }
    }
}
