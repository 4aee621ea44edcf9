pragma ComponentBehavior: Bound

import QtQuick
import "../state"

// An agent's four glyphs. They are drawn as paths, because few fonts have them all at the same size.
Grid {
    id: root

    property string glyphs
    property int size: 12
    property color color: Theme.accent
    // Whether to dim each glyph in turn. The animation moves in steps, so it draws 3 frames a second instead
    // of 60.
    property bool isStirring: false
    property int step: 0

    readonly property string disc: "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0 -18z"
    // Each item is a pair of glyphs (hollow, then solid) and their SVG path.
    readonly property var shapes: [
        ["◇◆", "M12 2l10 10l-10 10l-10 -10z"],
        ["○●", disc],
        ["△▲", "M12 3.5l9.5 16.5h-19z"],
        ["▽▼", "M12 20.5l9.5 -16.5h-19z"],
        ["□■", "M4 4h16v16h-16z"],
        ["☆★", "M12 2.5l2.9 6.5l6.9 .7l-5.2 4.7l1.5 6.8l-6.1 -3.5l-6.1 3.5l1.5 -6.8l-5.2 -4.7l6.9 -.7z"]
    ]
    // The half-filled discs, each rotated 90° from the one before.
    readonly property string halves: "◐◓◑◒"

    columns: 2
    spacing: Math.round(size / 5)

    Repeater {
        model: 4

        Outline {
            id: glyph

            required property int index
            readonly property string character: root.glyphs[index] ?? "○"
            readonly property var shape: root.shapes.find(([pair]) => pair.includes(character))

            size: root.size
            path: shape?.[1] ?? root.disc
            color: root.color
            fill: shape?.[0][1] === character ? root.color : "transparent"
            weight: root.size > 16 ? 2 : 2.8
            opacity: root.isStirring && root.step % 4 === index ? 0.3 : 1

            Outline {
                visible: root.halves.includes(glyph.character)
                size: root.size
                path: "M12 3a9 9 0 0 0 0 18z"
                rotation: root.halves.indexOf(glyph.character) * 90
                color: "transparent"
                fill: root.color
            }
        }
    }

    Timer {
        interval: 330
        repeat: true
        running: root.isStirring && root.visible && Settings.hasMotion
        onTriggered: root.step++
    }
}
