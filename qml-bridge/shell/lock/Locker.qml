pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io
import "../../Souveraine"
import "../settings"
import "../state"

// Decides whether the shell locks the session, and tells the body and logind. `LockPart` holds the lock.
Singleton {
    id: root

    readonly property bool isOn: Settings.isOn("lock") && !Shell.isGuest && Protocols.hasLayerShell
    // Why the session cannot be locked, or empty.
    readonly property string obstacle: isOn ? check.obstacle : Protocols.hasLayerShell ? "the shell's lock is turned off" : "the compositor has no layer-shell"
    readonly property bool canLock: obstacle === ""
    // The bridge's last answer: the PAM service and its folder, and why nobody could unlock.
    property var check: ({ pam: "login", pam_dir: "/etc/pam.d", obstacle: "`souveraine bridge` has not answered yet" })

    // Whether the compositor has confirmed that every screen is covered.
    property bool isSecure: false
    // The bridge was not there to pass the last change on to logind.
    property bool isHintStale: false
    readonly property string display: Quickshell.env("WAYLAND_DISPLAY") ?? ""
    // Tells this compositor from an earlier one, by the inode and the age of its socket. Empty while unknown.
    property string compositor
    // An earlier compositor ended while it was locked. This one is locked too, if the check allows it.
    property bool isInherited: false

    // Locks the session, or shows why not.
    function lock(): void {
        attempt(reason => reason !== "" && Flash.show("", `Not locked: ${reason}`, true));
    }

    // Checks first, because the password or the PAM file may have changed since the last check.
    // `done` gets the obstacle, or "".
    function attempt(done: var): void {
        pending.callbacks.push(done);
        pending.start();
        refresh();
    }

    function refresh(): void {
        Bridge.request({ type: "locker", on: isOn || Shell.hasOwnLock }, result => {
            check = result?.[0] ?? check;
            if (isInherited && result) {
                isInherited = false;
                hold(canLock || Shell.hasOwnLock);
            }
            if (pending.running)
                decide();
        });
    }

    // Takes up the lock of an earlier run. Its own compositor is still locked, so that needs no check.
    function recover(): void {
        const [state, owner] = marker.text().split("\n");
        isInherited = Boolean(state && owner && compositor) && owner !== compositor;
        if (state && !isInherited && !Shell.hasOwnLock)
            hold(true);
        refresh();
    }

    function decide(): void {
        pending.stop();
        if (canLock && !Shell.hasOwnLock)
            hold(true);
        pending.callbacks.splice(0).forEach(done => done?.(Shell.hasOwnLock ? "" : obstacle));
    }

    function hold(isWanted: bool): void {
        // The marker comes first, so that a crash at any later moment finds it.
        marker.setText(isWanted ? `locked\n${compositor}` : "");
        // Quickshell 0.3 can crash if it reloads while it holds the lock, and an upgrade rewrites its files.
        Quickshell.watchFiles = !isWanted;
        Shell.hasOwnLock = isWanted;
        Authenticator.reset();
    }

    // Ends the lock, after PAM has accepted the user or the compositor has refused or ended it.
    function release(): void {
        // Another locker was first, so a sleep need not wait. Turning the bridge off drops its inhibitor.
        if (!isSecure)
            Bridge.request({ type: "locker", on: false }, () => refresh());
        hold(false);
        isSecure = false;
    }

    function tellLogind(): void {
        Bridge.request({ type: "locked", value: isSecure }, (result, error) => isHintStale = error !== "");
    }

    // A lock that the compositor refused was never secure, so it reports no unlock of another locker's lock.
    onIsSecureChanged: {
        Shell.reportLock(isSecure);
        tellLogind();
    }
    onIsOnChanged: refresh()
    Component.onCompleted: {
        const socket = display.startsWith("/") ? display : `${Quickshell.env("XDG_RUNTIME_DIR")}/${display}`;
        Programs.run(["stat", "-L", "-c", "%i %y", socket]).then(ended => {
            compositor = ended.output.trim();
            if (!Shell.isGuest)
                recover();
        });
    }

    // Runs while a lock waits for the check. If the bridge hangs, its last answer stands.
    Timer {
        id: pending

        property var callbacks: []

        interval: 1000
        onTriggered: root.decide()
    }

    FileView {
        id: marker

        path: `${Quickshell.env("XDG_RUNTIME_DIR")}/souveraine-lock-${root.display.split("/").pop()}`
        blockLoading: true
        blockWrites: true
        printErrors: false
        onSaveFailed: console.warn(`${path} cannot be written, so a restarted shell would not know whether to lock.`)
    }

    Connections {
        function onAsked(request: var): void {
            // logind asks every locker, and another may well answer, so an obstacle is no news here.
            if (request.type === "lock")
                root.attempt(null);
        }

        function onStartedChanged(): void {
            root.refresh();
            if (root.isSecure || root.isHintStale)
                root.tellLogind();
        }

        target: Bridge
    }
}
