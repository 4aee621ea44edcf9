import QtQuick

// Draws an SVG path from a 24 × 24 grid at any size. It does not use `Shape`, because the software renderer
// fails to clip a `Shape` in a list.
Canvas {
    property string path
    property int size: 20
    property color color: Theme.ink
    property color fill: "transparent"
    property real weight: 1.8

    readonly property var looks: [path, size, color, fill, weight]

    implicitWidth: size
    implicitHeight: size
    onLooksChanged: requestPaint()
    onPaint: {
        const pen = getContext("2d");
        pen.reset();
        pen.scale(size / 24, size / 24);
        Object.assign(pen, { path: path, strokeStyle: color, fillStyle: fill, lineWidth: weight, lineCap: "round", lineJoin: "round" });
        pen.fill();
        pen.stroke();
    }
}
