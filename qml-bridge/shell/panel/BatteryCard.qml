import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// The battery level, and a chart of the service's readings over the last day.
Rectangle {
    id: root

    readonly property color tint: Vitals.isLow ? Theme.danger : Theme.accent
    readonly property real level: Vitals.battery
    readonly property var samples: (history.value ?? []).map(sample => ({ time: Words.parse(sample.time).getTime(), level: sample.level }))
    readonly property real end: Math.max(Vitals.now.getTime(), samples[samples.length - 1]?.time ?? 0)
    readonly property real start: Math.min(end - 1, samples[0]?.time ?? end)
    readonly property var points: samples.concat([{ time: end, level: level }]).map(sample => {
        return `${plot.width * (sample.time - start) / (end - start)} ${1 + (plot.height - 2) * (1 - sample.level / 100)}`;
    })
    readonly property string outlook: {
        const left = Body.value("battery.time_left");
        return left === undefined ? Words.sentence(Body.value("battery.state") ?? "") : `About ${Words.duration(left)} left`;
    }

    height: samples.length > 1 ? 156 : figure.height + Theme.inset * 2
    radius: Theme.radius
    color: Theme.card
    onLevelChanged: history.renew()

    Query {
        id: history

        method: "Body1.BatteryHistory"
    }

    Label {
        id: figure

        x: Theme.padding
        y: Theme.inset
        text: `${Math.round(root.level)}%`
        font.pixelSize: Theme.headline
        font.weight: Font.DemiBold
    }

    Label {
        anchors { right: parent.right; rightMargin: Theme.padding; baseline: figure.baseline }
        text: root.outlook
        color: Theme.faint
    }

    Canvas {
        id: plot

        readonly property var looks: [root.points, root.tint]

        anchors { fill: parent; margins: Theme.padding; topMargin: 52; bottomMargin: 32 }
        visible: root.samples.length > 1
        Accessible.role: Accessible.Chart
        Accessible.name: `The battery, in ${root.samples.length} readings`
        onLooksChanged: requestPaint()
        onPaint: {
            const pen = getContext("2d"), line = root.points.join("L");
            pen.reset();
            Object.assign(pen, { path: `M0 .5h${width}M0 ${height / 2 + 0.5}h${width}`, strokeStyle: Theme.line }).stroke();
            Object.assign(pen, { path: `M0 ${height}L${line}V${height}z`, fillStyle: Qt.alpha(root.tint, 0.16) }).fill();
            Object.assign(pen, { path: `M${line}`, strokeStyle: root.tint, lineWidth: 2, lineJoin: "round" }).stroke();
        }

        Caption {
            anchors { top: parent.bottom; topMargin: Theme.gap - 2 }
            text: root.samples.length > 0 ? Words.when(history.value[0].time) : ""
        }

        Caption {
            anchors { right: parent.right; top: parent.bottom; topMargin: Theme.gap - 2 }
            text: "Now"
        }
    }
}
