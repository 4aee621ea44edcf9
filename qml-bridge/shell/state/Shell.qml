pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"

// What is open, and what must outlast a closed panel.
Singleton {
    id: root

    // Only the conversation and consent, to sit beside another shell.
    readonly property bool isGuest: Quickshell.env("SOUVERAINE_SHELL") === "panel"
    readonly property string formFactor: Settings.formFactor || (Body.lastValue("device.form_factor") ?? guess())
    readonly property bool isPhone: formFactor === "phone"
    readonly property bool isTouch: isPhone || formFactor === "tablet"
    // The locker has told of an unlock that the service, being away, cannot know of.
    property bool hasUnlocked: false
    readonly property bool isBelievedLocked: Body.lastValue("session.locked") === true
    readonly property bool isLocked: report.locked === true || (isBelievedLocked && !hasUnlocked)
    readonly property bool mustHide: isLocked || (Body.mustHide && !hasUnlocked)
    readonly property bool isAsking: Consent.requests.length > 0 && !mustHide
    readonly property Report report: Report {
        formFactor: Settings.formFactor || undefined
    }

    readonly property list<string> pages: isGuest ? ["conversation"] : ["conversation", "today", "body", "memory"]
    // Nobody has spoken with this agent yet, so the panel opens by itself.
    readonly property bool isFirstRun: Bridge.online && Agent.name !== "" && Agent.conversation === ""
    // "panel", "apps", or empty.
    property string sheet: isGuest ? "panel" : ""
    property string page: "conversation"
    // Null lets the compositor choose, which is the screen in use.
    property ShellScreen screen: null
    // What the person has typed and not sent.
    property string draft
    // Why the last thing that the person did here failed, or empty.
    property string complaint
    // What to show next: an entry of the conversation, and a file of memory.
    property string soughtEntry
    property string soughtFile

    // The sheet should have the keyboard, also if it was open already.
    signal wanted

    // `what` is a page, or "apps".
    function open(what: string, on: ShellScreen): void {
        if (sheet === "" || on)
            screen = on;
        page = pages.includes(what) ? what : page;
        sheet = what === "apps" ? "apps" : "panel";
        wanted();
    }

    function isShowing(what: string): bool {
        return what === "apps" ? sheet === "apps" : sheet === "panel" && page === what;
    }

    function toggle(what: string, on: ShellScreen): void {
        if (isShowing(what) && (!on || !screen || on === screen))
            close();
        else
            open(what, on);
    }

    function close(): void {
        sheet = "";
    }

    function hearLocker(saysLocked: bool): void {
        report.locked = saysLocked;
        hasUnlocked = !saysLocked && !Bridge.online;
    }

    // The `done` of whatever the person does.
    function complain(reason: string): void {
        complaint = reason;
    }

    // Text that the service does not take comes back into the draft.
    function send(text: string): void {
        Agent.send(text, error => {
            complain(error && `Not sent. ${Words.sentence(error)}`);
            if (error)
                draft = draft === "" ? text : `${text}\n${draft}`;
        });
    }

    function guess(): string {
        return Quickshell.screens.length > 0 && Quickshell.screens.every(it => Math.min(it.width, it.height) < 500) ? "phone" : "desktop";
    }

    onIsBelievedLockedChanged: {
        // A restarted service would take an unlock from before this lock for news.
        if (isBelievedLocked && Bridge.online && report.locked === false)
            report.locked = undefined;
    }
    onIsFirstRunChanged: Qt.callLater(() => sheet = sheet || (isFirstRun ? "panel" : ""))
    onPageChanged: complaint = ""
    onSheetChanged: complaint = ""

    Connections {
        function onSummoned(): void {
            root.open("conversation", null);
        }

        target: Agent
    }

    Connections {
        function onOnlineChanged(): void {
            root.hasUnlocked = false;
            root.complain("");
        }

        target: Bridge
    }

    Connections {
        property int count: 0

        // A sheet whose monitor went would keep the keyboard, and be seen nowhere.
        function onScreensChanged(): void {
            if (Quickshell.screens.length < count)
                root.close();
            count = Quickshell.screens.length;
        }

        target: Quickshell
        Component.onCompleted: count = Quickshell.screens.length
    }
}
