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
            // A reflex's reply was shown at once.
            const isReflex = Agent.transcript.get(Agent.transcript.count - 1)?.kind === "reflex";
            root.hasAnswer = root.hasAnswer || (!root.isInView && outcome !== "stopped" && !isReflex);
        }

        target: Agent.transcript
    }
}
