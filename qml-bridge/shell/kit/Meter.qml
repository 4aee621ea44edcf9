pragma ComponentBehavior: Bound

import QtQuick

// Shows a level as a row of bars or dots.
Row {
    id: root

    // From 0 to 1.
    property real level: 0
    property int bars: 12
    property size barSize: Qt.size(Theme.tight, Theme.padding)
    property color color: Theme.accent

    spacing: 3
    Accessible.role: Accessible.ProgressBar
    Accessible.name: `Level: ${Math.round(level * 100)}%`

    Repeater {
        model: root.bars

        Rectangle {
            required property int index

            width: root.barSize.width
            height: root.barSize.height
            radius: width / 2
            color: index < Math.round(root.level * root.bars) ? root.color : Qt.alpha(Theme.ink, 0.16)
        }
    }
}
