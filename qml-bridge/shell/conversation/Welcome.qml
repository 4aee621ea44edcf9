pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// Shown in an empty conversation, with suggested ways to start a message.
Placard {
    id: root

    glyphs: Agent.glyphs
    icon: "talk"
    title: Shell.isFirstRun ? `I am ${Agent.name}` : "What is on your mind?"
    text: "I remember what you tell me, sense this device, and act within your limits."

    Repeater {
        model: root.height < 400 ? [] : [["book", "Remember that "], ["bell", "Remind me in 20 minutes to "], ["drop", "Make it feel like "]]

        Choice {
            required property var modelData

            fill: Theme.card
            icon: modelData[0]
            iconColor: Theme.accent
            title: `${modelData[1].trim()}…`
            onClicked: Draft.text = modelData[1]
        }
    }
}
