pragma ComponentBehavior: Bound

import Quickshell
import Quickshell.Io
import "../kit"
import "../state"

// The quick settings, the on-screen display, and the IPC function for the keys that they answer.
Scope {
    id: root

    readonly property var keys: ({
        "volume-up": () => Sound.output.setVolume(Sound.output.volume + 0.05),
        "volume-down": () => Sound.output.setVolume(Sound.output.volume - 0.05),
        "volume-mute": () => Sound.output.toggleMute(),
        "microphone-mute": () => Sound.input.toggleMute(),
        "brightness-up": () => Backlight.request({ step: 5 }),
        "brightness-down": () => Backlight.request({ step: -5 }),
        "media-toggle": () => Media.toggle(),
        "media-next": () => Media.next(),
        "media-previous": () => Media.previous()
    })

    SheetLoader {
        name: "controls"
        sheet: ControlsSheet {}
    }

    LazyLoader { id: osd; active: Settings.isOn("osd"); Osd {} }

    LazyLoader { active: Settings.isOn("bar"); Surfaces {} }

    IpcHandler {
        function press(key: string): string {
            if (!Object.keys(root.keys).includes(key))
                return `The keys are: ${Object.keys(root.keys).join(", ")}`;
            root.keys[key]();
            // Also when the value is at its limit and cannot change.
            if (/^(volume|brightness)/.test(key))
                (osd.item as Osd)?.show(key.startsWith("volume") ? Sound.output : null);
            return "";
        }

        target: "key"
    }
}
