pragma Singleton

import QtQuick
import Quickshell

// Captures the selection, a region or a window, and opens the conversation with it in the draft.
Singleton {
    id: root

    // What is being captured, or empty.
    property string subject
    readonly property bool needsClearScreen: subject === "region" || subject === "window"
    // The sheet that was closed for the picture. It opens again if the user cancels.
    property string closedSheet

    function ask(what: string): void {
        if (Shell.mustHide || subject !== "")
            return;
        subject = what;
        closedSheet = needsClearScreen ? Shell.sheet : "";
        if (needsClearScreen) {
            Shell.close();
            clearing.start();
        } else {
            take();
        }
    }

    function take(): void {
        Draft.attachments.capture(subject, (error, added) => {
            subject = "";
            if (Shell.mustHide)
                return;
            if (error || added > 0)
                Shell.open("conversation", null);
            else if (closedSheet !== "")
                Shell.open(closedSheet, null);
            Draft.handleRead(error, added);
        });
    }

    // Gives the compositor time to remove the shell's windows, and to give the focus back to the app.
    Timer {
        id: clearing

        interval: 250
        onTriggered: root.take()
    }
}
