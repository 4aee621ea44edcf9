pragma ComponentBehavior: Bound

import QtQuick
import QtQuick.Shapes
import "../../Souveraine"
import "../kit"

// Hills under a low sun, in the colours of the atmosphere.
Item {
    id: root

    readonly property bool isUpright: height > width
    readonly property color haze: Theme.mix(Theme.ground, Theme.glow, 0.62)
    readonly property color nearest: Atmosphere.isLight ? Theme.mix(Theme.glow, Theme.accent, 0.55) : Theme.mix(Theme.ground, Theme.glow, 0.06)

    // The SVG path of one row of hills. Row 0 is the farthest.
    function ridge(row: int): string {
        const span = Math.max(width, height * 0.9);
        const level = x => {
            const along = x / span * (7.5 - row * 1.1) + row * 2.3;
            return height * (0.63 + row * 0.075) + span * (0.016 + row * 0.002) * (Math.sin(along) + 0.45 * Math.sin(along * 2.1 + row));
        };
        const points = Array.from({ length: 161 }, (_, step) => `${width * step / 160} ${level(width * step / 160).toFixed(2)}`);
        return `M0 ${height}L${points.join("L")}L${width} ${height}z`;
    }

    Rectangle {
        anchors.fill: parent
        gradient: Gradient {
            GradientStop { position: 0; color: Theme.mix(Theme.ground, Theme.glow, 0.1) }
            GradientStop { position: 0.3; color: Theme.mix(Theme.ground, Theme.glow, 0.24) }
            GradientStop { position: 0.68; color: root.haze }
        }
    }

    Repeater {
        // The relative size and the opacity of the two halo rings and of the sun.
        model: [[2.7, 0.05], [1.75, 0.08], [1, 0.92]]

        Rectangle {
            required property var modelData

            x: root.width * (root.isUpright ? 0.66 : 0.41) - radius
            y: root.height * 0.585 - radius
            width: Math.min(root.width, root.height) * (root.isUpright ? 0.3 : 0.2) * modelData[0]
            height: width
            radius: width / 2
            color: Atmosphere.isLight ? Theme.panel : Theme.mix(Theme.accent, Theme.ink, 0.3)
            opacity: modelData[1] * (Atmosphere.isLight ? 2 : 1)
        }
    }

    Repeater {
        model: 4

        Shape {
            id: hills

            required property int index

            antialiasing: true
            preferredRendererType: Shape.CurveRenderer

            ShapePath {
                strokeWidth: -1
                fillColor: Theme.mix(root.haze, root.nearest, 0.3 + hills.index * 0.23)

                PathSvg {
                    path: root.ridge(hills.index)
                }
            }
        }
    }
}
