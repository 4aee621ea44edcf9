pragma Singleton

import Quickshell.Services.Pam

// The conversation with PAM. Every screen of the lock shows the same one.
PamContext {
    // PAM's own limit for a response.
    readonly property int maxLength: 512
    // What has been typed and not yet submitted.
    property string entry
    // What has been submitted, until PAM asks for it.
    property string response
    // PAM's question while it waits for an answer, such as a one-time code. Otherwise empty.
    property string prompt
    // What PAM has said during this attempt, such as that the account is locked for ten minutes.
    property list<string> remarks
    property string failure
    property bool hasAsked: false

    // With nothing typed it only starts PAM, which is what a fingerprint reader needs, and costs no attempt.
    function submit(): void {
        response = entry || response;
        entry = "";
        if (!active)
            begin();
        else if (prompt !== "" && response !== "")
            answer();
    }

    function begin(): void {
        failure = "";
        remarks = [];
        hasAsked = false;
        config = Locker.check.pam || "login";
        configDirectory = Locker.check.pam_dir || "/etc/pam.d";
        if (!start())
            fail(`${configDirectory}/${config} is missing`);
    }

    function answer(): void {
        respond(response);
        response = prompt = "";
    }

    function fail(reason: string): void {
        response = prompt = "";
        failure = reason;
        Locker.refresh();
    }

    function reset(): void {
        abort();
        entry = response = prompt = failure = "";
        remarks = [];
    }

    onEntryChanged: failure = entry === "" ? failure : ""
    onPamMessage: {
        hasAsked = hasAsked || responseRequired;
        if (!responseRequired)
            remarks = [...remarks.filter(it => it !== message), message].slice(-3);
        else if (response !== "")
            answer();
        else
            prompt = message.replace(/[:\s]+$/, "") || "Password";
    }
    onCompleted: result => {
        if (result === PamResult.Success)
            Locker.release();
        else if (response !== "" && hasAsked)
            begin(); // The next attempt was typed during PAM's delay after this one.
        else
            fail(result === PamResult.Failed && hasAsked ? "Wrong password" : result === PamResult.MaxTries ? "Too many attempts" : "Not accepted");
    }
}
