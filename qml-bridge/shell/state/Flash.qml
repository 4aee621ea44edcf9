pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"

// A line that is shown for a moment: the words that were heard, a reflex's reply, or why listening failed.
Singleton {
    id: root

    property string icon
    property string text
    property bool isBad: false
    // The microphone's state replaces the line.
    readonly property bool isHearing: Voice.isRecording || Voice.stage === "transcribing"
    readonly property bool exists: isHearing || text !== ""

    function show(symbol: string, words: string, isFailure: bool): void {
        icon = isFailure ? "alert" : symbol;
        text = words;
        isBad = isFailure;
        expiry.restart();
    }

    function clear(): void {
        text = "";
        expiry.stop();
    }

    onIsHearingChanged: isHearing && clear()

    Timer {
        id: expiry

        // Long enough to read it.
        interval: Math.min(2500 + root.text.length * 50, 10000)
        onTriggered: root.clear()
    }

    Binding {
        target: Voice
        property: "isBlocked"
        value: Shell.mustHide
    }

    Connections {
        function onHeard(text: string): void {
            root.show("talk", `“${text}”`, false);
        }

        function onReflexRan(reply: string, isDone: bool): void {
            root.show("check", reply, !isDone);
        }

        function onFailed(reason: string): void {
            root.show("", Words.sentence(reason), true);
        }

        target: Voice
    }
}
