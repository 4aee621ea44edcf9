pragma ComponentBehavior: Bound

import QtQuick
import "../kit"

// Shows the microphone's level as a row of bars. It draws only when the level changes.
Row {
    id: root

    // From 0 to 1.
    property real level: 0
    readonly property int bars: 12

    spacing: 3
    Accessible.role: Accessible.ProgressBar
    Accessible.name: `Level: ${Math.round(level * 100)}%`

    Repeater {
        model: root.bars

        Rectangle {
            required property int index

            width: Theme.tight
            height: Theme.padding
            radius: width / 2
            color: index < Math.round(root.level * root.bars) ? Theme.accent : Qt.alpha(Theme.ink, 0.16)
        }
    }
}
