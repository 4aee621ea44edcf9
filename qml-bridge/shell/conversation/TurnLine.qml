import QtQuick
import "../../Souveraine"
import "../kit"

// Shows what the running turn is waiting for, and the buttons that pause or stop it.
Column {
    Note {
        topPadding: Theme.tight
        bottomPadding: Theme.tight
        text: Agent.progress
        maximumLineCount: 3
    }

    Row {
        anchors.right: parent.right

        Button {
            icon: "hand"
            text: Agent.transcript.isHandRaised ? "Hand raised" : "Raise hand"
            kind: "tonal"
            enabled: !Agent.transcript.isHandRaised
            onClicked: Agent.raiseHand()
        }

        Button {
            icon: "stop"
            text: "Stop"
            onClicked: Agent.stop()
        }
    }
}
