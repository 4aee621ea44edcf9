import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// A ring that shows how full the context window is.
Row {
    id: root

    readonly property real share: Agent.transcript.pressure
    readonly property real angle: Math.max(0.02, Math.min(share, 0.999)) * 2 * Math.PI
    readonly property bool isHigh: share >= 0.8

    // The button that hides an on-screen keyboard needs the room.
    visible: share >= 0 && !OnScreenKeyboard.isWanted
    spacing: Theme.tight
    leftPadding: Theme.tight
    rightPadding: Theme.gap
    Accessible.role: Accessible.ProgressBar
    Accessible.name: `Context ${Math.round(share * 100)}% full`

    Outline {
        size: 16
        weight: 3.5
        path: "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0 -18z"
        color: Qt.alpha(Theme.ink, 0.16)

        Outline {
            size: 16
            weight: 3.5
            path: `M12 3A9 9 0 ${root.share > 0.5 ? 1 : 0} 1 ${12 + 9 * Math.sin(root.angle)} ${12 - 9 * Math.cos(root.angle)}`
            color: root.isHigh ? Theme.danger : Theme.accent
        }
    }

    Caption {
        text: `${Math.round(root.share * 100)}%${hover.hovered ? " of the context" : ""}`
        color: root.isHigh ? Theme.danger : Theme.faint
    }

    HoverHandler {
        id: hover
    }
}
