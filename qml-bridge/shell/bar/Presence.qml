import QtQuick
import "../../Souveraine"
import "../controls"
import "../kit"
import "../state"

// The agent's name or state, with a mark while an answer is unread.
Island {
    id: root

    // The width that the bar can spare for the name.
    required property real room
    readonly property color tint: isOn ? ink : ({ offline: Theme.faint, strained: Theme.danger, reflecting: Theme.muse })[Agent.presence] ?? Theme.accent

    name: "Agent"
    opens: "conversation"

    Sigil {
        glyphs: Agent.glyphs
        size: 9
        color: root.tint
        isStirring: Agent.presence === "thinking" && !Shell.mustHide
    }

    Word {
        width: Math.min(implicitWidth, root.room, 200)
        visible: root.room >= 40
        text: Agent.presence === "idle" ? Agent.name : Words.sentence(Agent.presence)
        color: Agent.presence === "idle" ? root.ink : root.tint
    }

    Dot {
        parent: root
        x: root.width - root.margin - width
        y: root.margin - 1
        width: 12
        visible: Unseen.hasAnswer
        Accessible.name: "An answer is waiting"
    }
}
