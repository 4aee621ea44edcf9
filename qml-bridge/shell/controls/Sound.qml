pragma Singleton

import Quickshell
import Quickshell.Services.Pipewire

// The speakers and the microphone, from PipeWire.
Singleton {
    readonly property Port output: Port { isOutput: true }
    readonly property Port input: Port { isOutput: false }

    // The default device of one direction, and those that could take its place.
    component Port: PwObjectTracker {
        required property bool isOutput
        readonly property var devices: Pipewire.nodes.values.filter(it => it.audio && !it.isStream && it.isSink === isOutput)
        // Without a microphone the default source can be the speakers, which muting it would silence.
        readonly property PwNode device: devices.find(it => it === (isOutput ? Pipewire.defaultAudioSink : Pipewire.defaultAudioSource)) ?? null
        readonly property PwNodeAudio audio: device?.ready && device.audio?.volumes.length ? device.audio : null
        readonly property real volume: audio?.volume ?? 0
        readonly property bool isMuted: audio?.muted ?? false
        readonly property string icon: isOutput ? (isMuted ? "speakerOff" : volume < 0.5 ? "speakerLow" : "speaker") : isMuted ? "microphoneOff" : "microphone"

        // Raising the volume also unmutes an output, but never a microphone.
        function setVolume(wanted: real): void {
            if (isOutput && isMuted && wanted > volume)
                toggleMute();
            if (audio)
                audio.volume = Math.round(Math.max(0, Math.min(Math.max(1, volume), wanted)) * 100) / 100;
        }

        function toggleMute(): void {
            if (audio)
                audio.muted = !isMuted;
        }

        function choose(node: PwNode): void {
            Pipewire[isOutput ? "preferredDefaultAudioSink" : "preferredDefaultAudioSource"] = node;
        }

        objects: [device]
    }
}
