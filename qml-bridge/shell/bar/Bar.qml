import QtQuick
import Quickshell
import Quickshell.Wayland
import "../../Souveraine"
import "../kit"
import "../state"

// The top bar: the time, the battery and network, and the agent's state. Each opens its page of the panel.
PanelWindow {
    id: root

    required property ShellScreen modelData
    readonly property bool isNarrow: width < Theme.narrow

    screen: modelData
    anchors { top: true; left: true; right: true }
    implicitHeight: Theme.finger
    color: "transparent"
    WlrLayershell.namespace: "souveraine-bar"

    component Word: Label {
        height: 20
        verticalAlignment: Text.AlignVCenter
        font.pixelSize: Theme.caption + 1
        font.weight: Font.Medium
        font.features: ({ tnum: 1 })
    }

    Island {
        id: clock

        x: 2
        name: "Time"
        isOn: Shell.isShowing("today")
        onClicked: Shell.toggle("today", root.modelData)

        Word {
            visible: !root.isNarrow
            text: Qt.locale().toString(Vitals.now, "ddd d MMM")
            color: clock.isOn ? clock.ink : Theme.faint
        }

        Word {
            text: Words.clock(Vitals.now)
            color: clock.ink
        }

        Icon {
            y: 2
            visible: Vitals.isQuiet
            name: "moon"
            size: 16
            color: clock.ink
            Accessible.name: "Quiet"
        }
    }

    MicrophoneSign {
        id: microphone

        anchors { left: clock.right; verticalCenter: parent.verticalCenter }
        z: 1
        visible: Body.value("device.microphone") === true || Voice.stage === "listening"
    }

    Island {
        id: vitals

        readonly property color charge: Vitals.isLow && !isOn ? Theme.danger : ink

        anchors { right: presence.left; rightMargin: -Theme.tight }
        // Hidden while both are unknown, so that unknown does not look like an empty battery or no network.
        visible: Vitals.battery >= 0 || Vitals.network !== ""
        name: "Battery and network"
        isOn: Shell.isShowing("body")
        onClicked: Shell.toggle("body", root.modelData)

        Icon {
            y: 2
            visible: Vitals.network !== ""
            name: Vitals.network
            size: 16
            weight: 2.2
            color: vitals.ink
            Accessible.name: `Network: ${Vitals.network}`
        }

        Battery {
            y: 4
            visible: Vitals.battery >= 0
            color: vitals.charge
        }

        Word {
            visible: Vitals.battery >= 0
            text: `${Math.round(Vitals.battery)}%`
            color: vitals.charge
        }

        Icon {
            y: 3
            visible: Vitals.battery >= 0 && Vitals.isPlugged
            name: "bolt"
            size: 14
            color: vitals.ink
            fill: color
            Accessible.name: "Plugged in"
        }
    }

    Island {
        id: presence

        readonly property color tint: isOn ? ink : ({ offline: Theme.faint, strained: Theme.danger, reflecting: Theme.muse })[Agent.presence] ?? Theme.accent

        anchors { right: parent.right; rightMargin: 2 }
        name: "Agent"
        isOn: Shell.isShowing("conversation")
        onClicked: Shell.toggle("conversation", root.modelData)

        Sigil {
            glyphs: Agent.glyphs
            size: 9
            color: presence.tint
            isStirring: Agent.presence === "thinking" && !Shell.mustHide
        }

        Word {
            width: Math.min(implicitWidth, root.isNarrow ? 76 : 200)
            // A narrow bar has no room for both.
            visible: !(root.isNarrow && microphone.visible)
            text: Agent.presence === "idle" ? Agent.name : Words.sentence(Agent.presence)
            color: Agent.presence === "idle" ? presence.ink : presence.tint
        }
    }
}
