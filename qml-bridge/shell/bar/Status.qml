import QtQuick
import "../controls"
import "../kit"
import "../state"

// The signs of the network, Bluetooth and sound. A press opens the quick settings, and the wheel sets the volume.
Island {
    id: root

    // A narrow bar has the battery here, in place of the signs that matter less.
    required property bool isNarrow
    readonly property bool hasBattery: isNarrow && Vitals.battery >= 0

    name: "Quick settings"
    opens: "controls"

    Wheel { parent: root; onTurned: steps => Sound.output.setVolume(Sound.output.volume + steps * 0.05) }

    // Hidden while it is unknown, so that unknown does not look like no network.
    Sign { id: network; visible: Vitals.network !== ""; name: Vitals.network; color: root.ink; Accessible.name: `Network: ${Vitals.network}` }

    Sign { visible: !root.isNarrow && Radios.connected.length > 0; name: "bluetooth"; color: root.ink; Accessible.name: "Bluetooth is connected" }

    Sign { visible: !root.isNarrow && Sound.input.isMuted; name: "microphoneOff"; color: root.ink; Accessible.name: "The microphone is muted" }

    Sign { id: sound; visible: !root.hasBattery && Sound.output.audio !== null; name: Sound.output.icon; color: root.ink; Accessible.name: Sound.output.isMuted ? "Muted" : "Sound" }

    Sign { visible: !network.visible && !sound.visible && !root.hasBattery; name: "settings"; color: root.ink }

    Battery { visible: root.hasBattery; color: Vitals.isLow && !root.isOn ? Theme.danger : root.ink }
}
