import QtQuick
import Quickshell
import Quickshell.Services.Pam

// The conversation with PAM. Every screen of the lock shows the same one.
Scope {
    id: root

    // PAM's own limit for a response.
    readonly property int maxLength: 512
    // What has been typed and not yet submitted.
    property string entry
    // What has been submitted, until PAM asks for it.
    property string response
    // PAM's question while it waits for an answer, such as a one-time code. Otherwise empty.
    property string prompt
    readonly property bool isEchoed: prompt !== "" && pam.responseVisible
    readonly property bool isChecking: pam.active && prompt === ""
    // What PAM has said during this attempt, such as that the account is locked for ten minutes.
    property list<string> messages
    property string failure
    property bool hasCapsLock: false

    signal accepted
    signal refused

    // With nothing typed it only starts PAM, which is what a fingerprint reader needs, and costs no attempt.
    function submit(): void {
        response = entry || response;
        entry = "";
        if (!pam.active) {
            messages = [];
            start();
        } else if (prompt !== "" && response !== "") {
            respond();
        }
    }

    function start(): void {
        failure = "";
        pam.config = Locker.check.pam || "login";
        pam.configDirectory = Locker.check.pam_dir || "/etc/pam.d";
        if (pam.start())
            return;
        response = "";
        failure = `The PAM file ${pam.configDirectory}/${pam.config} is missing`;
        Locker.refresh();
    }

    function respond(): void {
        pam.respond(response);
        response = "";
        prompt = "";
    }

    function finish(result: int): void {
        prompt = "";
        if (result === PamResult.Success) {
            accepted();
        } else if (response !== "" && pam.hasAsked) {
            // The next attempt was typed during PAM's delay after this one.
            start();
        } else {
            response = "";
            failure = explain(result);
            refused();
        }
    }

    function explain(result: int): string {
        if (result === PamResult.MaxTries)
            return "Too many attempts";
        if (result === PamResult.Error)
            return "The password could not be checked";
        return pam.hasAsked ? "Wrong password" : "Not accepted";
    }

    function reset(): void {
        pam.abort();
        entry = response = prompt = failure = "";
        messages = [];
        hasCapsLock = false;
    }

    // Qt does not tell whether Caps Lock is on, but a letter whose case disagrees with Shift does.
    function watchCapsLock(event: KeyEvent): void {
        if (event.key === Qt.Key_CapsLock)
            hasCapsLock = false;
        else if (event.text.toLowerCase() !== event.text.toUpperCase())
            hasCapsLock = (event.text === event.text.toUpperCase()) !== Boolean(event.modifiers & Qt.ShiftModifier);
    }

    onEntryChanged: failure = entry === "" ? failure : ""

    PamContext {
        id: pam

        property bool hasAsked: false

        onActiveChanged: hasAsked = hasAsked && !active
        onCompleted: result => root.finish(result)
        onPamMessage: {
            hasAsked = hasAsked || responseRequired;
            if (!responseRequired)
                root.messages = [...root.messages.filter(it => it !== message), message].slice(-3);
            else if (root.response !== "")
                root.respond();
            else
                root.prompt = message.replace(/[:\s]+$/, "") || "Password";
        }
    }

    Connections {
        function onIsHeldChanged(): void {
            root.reset();
        }

        target: Locker
    }
}
