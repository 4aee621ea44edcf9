pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"

// State that the whole shell shares: what is open, the form factor and the lock.
Singleton {
    id: root

    // Whether to show only the conversation and consent requests, beside another shell (`--panel`).
    readonly property bool isGuest: Quickshell.env("SOUVERAINE_SHELL") === "panel"
    readonly property string formFactor: Settings.formFactor || (Body.lastValue("device.form_factor") ?? guessFormFactor())
    readonly property bool isPhone: formFactor === "phone"
    readonly property bool isTouch: isPhone || formFactor === "tablet"
    // The screen locker reported an unlock while the service was offline, so the service's last belief is
    // stale.
    property bool hasUnlocked: false
    readonly property bool isOnline: Bridge.online
    readonly property bool isBelievedLocked: Body.lastValue("session.locked") === true
    // The shell's own lock is up, or on its way.
    property bool hasOwnLock: false
    readonly property bool isLocked: hasOwnLock || report.locked === true || (isBelievedLocked && !hasUnlocked)
    readonly property bool mustHide: isLocked || (Body.mustHide && !hasUnlocked)
    readonly property bool isAsking: Consent.requests.length > 0 && !mustHide
    readonly property Report report: Report {
        formFactor: Settings.formFactor || undefined
    }

    readonly property list<string> pages: isGuest ? ["conversation"] : ["conversation", "today", "body", "memory"]
    // This agent has no conversation yet, so the panel opens by itself.
    readonly property bool isFirstRun: Bridge.online && Agent.name !== "" && Agent.conversation === ""
    // The sheets beside the panel.
    readonly property list<string> sheets: isGuest || !Protocols.hasLayerShell ? [] : ["apps", "windows", "notifications", "controls", "settings"]
    // The sheet that was asked for: "panel", one of `sheets`, or empty.
    property string chosenSheet: isGuest ? "panel" : ""
    // The open sheet. Under the lock there is none, because sway would give it the keys of the password.
    readonly property string sheet: hasOwnLock ? "" : chosenSheet
    property string page: "conversation"
    // Whether the list of conversations covers the conversation page.
    property bool isInHistory: false
    readonly property bool hasComposer: isShowing("conversation") && !(isInHistory && Bridge.online)
    // The screen for the sheet. Null lets the compositor choose the screen in use.
    property ShellScreen screen: null
    // The error message of the user's last action, or empty.
    property string complaint
    // The search result to jump to: the path of a memory file.
    property string soughtFile

    // Asks the sheet to take the keyboard focus, even if it was already open.
    signal wanted

    // `what` is one of `pages` or of `sheets`.
    function open(what: string, on: ShellScreen): void {
        if (sheet === "" || on)
            screen = on;
        page = pages.includes(what) ? what : page;
        chosenSheet = sheets.includes(what) ? what : "panel";
        isInHistory = false;
        wanted();
    }

    function isShowing(what: string): bool {
        return sheets.includes(what) ? sheet === what : sheet === "panel" && page === what;
    }

    function toggle(what: string, on: ShellScreen): void {
        if (isShowing(what) && (!on || !screen || on === screen))
            close();
        else
            open(what, on);
    }

    function close(): void {
        chosenSheet = "";
    }

    // Another locker's report. Its wrapper also reports an unlock when it could not start, because the
    // shell's own lock was there first.
    function hearLocker(locked: bool): void {
        if (locked || !hasOwnLock)
            reportLock(locked);
    }

    function reportLock(locked: bool): void {
        report.locked = locked;
        hasUnlocked = !locked && !Bridge.online;
    }

    // Shows an error message. Pass it as the `done` callback of any action that the user starts.
    function complain(reason: string): void {
        complaint = reason;
    }

    function guessFormFactor(): string {
        return Quickshell.screens.length > 0 && Quickshell.screens.every(it => Math.min(it.width, it.height) < 500) ? "phone" : "desktop";
    }

    onIsBelievedLockedChanged: {
        // Drop an unlock that was reported before this lock. `Report` would send it again to a restarted
        // service, which would treat it as a new unlock.
        if (isBelievedLocked && Bridge.online && report.locked === false)
            report.locked = undefined;
    }
    onIsFirstRunChanged: Qt.callLater(() => chosenSheet = chosenSheet || (isFirstRun && !isLocked ? "panel" : ""))
    onIsOnlineChanged: {
        hasUnlocked = false;
        complaint = "";
    }
    onPageChanged: complaint = ""
    onSheetChanged: complaint = ""

    Connections {
        function onSummoned(): void {
            if (!root.isLocked)
                root.open("conversation", null);
        }

        target: Agent
    }

    Connections {
        property int count: 0

        // Close the sheet when a monitor is removed. It could otherwise keep the keyboard focus while
        // invisible.
        function onScreensChanged(): void {
            if (Quickshell.screens.length < count)
                root.close();
            count = Quickshell.screens.length;
        }

        target: Quickshell
        Component.onCompleted: count = Quickshell.screens.length
    }
}
