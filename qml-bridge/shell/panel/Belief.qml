import QtQuick
import QtQuick.Layouts
import "../../Souveraine"
import "../kit"
import "../state"

// One belief: its value, its confidence and, when it is expanded, the evidence for it.
Pressable {
    id: root

    required property string key
    property bool isOpen: false

    readonly property var belief: Body.beliefs[key] ?? ({})
    readonly property bool isKnown: belief.value !== undefined
    readonly property int percent: Math.round((belief.confidence ?? 0) * 100)
    // Titles for the keys whose last part would be unclear by itself.
    readonly property var titles: ({
        "battery.level": "Battery", "battery.state": "Battery state", "light.level": "Light", "power.source": "Power source",
        "screen.on": "Screen on", "screen.shared": "Screen shared", "strain.disk": "Disk strain", "strain.memory": "Memory strain",
        "strain.thermal": "Heat strain", "system.disk": "Disk in use", "system.memory": "Memory in use", "user.focus": "Focused app"
    })

    function formatValue(value: var): string {
        if (typeof value === "boolean")
            return value ? "Yes" : "No";
        if (typeof value === "object")
            return (value.length === undefined ? Object.keys(value).map(name => `${name} ${value[name]}`) : value).join(", ") || "None";
        if (typeof value === "string")
            return key === "device.woke_at" ? Words.when(value) : ({ ac: "Mains", wifi: "Wi-Fi" })[value] ?? Words.sentence(value);
        if (key === "battery.time_left")
            return Words.duration(value);
        return key === "system.load" ? `${value.toFixed(2)} a core` : `${Math.round(value)}${({ "light.level": " lux", "system.temperature": " °C" })[key] ?? "%"}`;
    }

    name: titles[key] ?? Words.sentence(key.split(".")[1].replace(/_/g, " "))
    implicitHeight: Theme.target + (isOpen ? evidence.implicitHeight : 0)
    fill: isOpen ? Theme.card : "transparent"

    Query {
        id: explanation

        method: "Body1.Explain"
        args: [root.key]
        active: root.isOpen
    }

    RowLayout {
        anchors { left: parent.left; right: parent.right; margins: Theme.inset }
        height: Theme.target
        spacing: Theme.gap

        Label {
            text: root.name
            color: Theme.faint
        }

        Label {
            Layout.fillWidth: true
            text: root.isKnown ? root.formatValue(root.belief.value) : "Unknown"
            horizontalAlignment: Text.AlignRight
            color: root.isKnown ? Theme.ink : Theme.faint
            font.weight: root.isKnown ? Font.Medium : Font.Normal
        }

        // The confidence, as dots. A bar beside a value such as "19%" would look like a gauge of that value.
        Meter {
            Layout.leftMargin: Theme.gap
            spacing: 2
            level: root.percent / 100
            bars: 4
            barSize: Qt.size(5, 5)
            color: root.belief.conflicts?.length > 0 ? Theme.danger : Theme.accent
            Accessible.name: `${root.percent}% sure`
        }
    }

    Note {
        id: evidence

        y: Theme.target
        visible: root.isOpen
        padding: Theme.inset
        topPadding: 0
        text: explanation.value ?? explanation.error
        lineHeight: 1.2
    }
}
