pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"

// Tracks whether an answer ended while the conversation was not on the screen.
Singleton {
    id: root

    property bool hasAnswer: false
    readonly property bool isInView: Shell.hasComposer && !Shell.mustHide

    onIsInViewChanged: hasAnswer = hasAnswer && !isInView

    Connections {
        function onFinished(outcome: string): void {
            root.hasAnswer = root.hasAnswer || (!root.isInView && outcome !== "stopped");
        }

        target: Agent.transcript
    }
}
