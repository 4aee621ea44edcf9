pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../kit"
import "../state"

// Shows the volume or the brightness for a moment after it changes. It takes neither keys nor clicks.
Scope {
    id: root

    // The port that is shown, or null for the brightness.
    property Sound.Port port: null

    function show(shown: var): void {
        port = shown;
        if (Shell.sheet !== "controls" && (shown ? shown.audio : Backlight.percent >= 0))
            expiry.restart();
    }

    // A device's first reading is no change, and neither is another device's.
    component Watch: QtObject {
        property Sound.Port port: null
        // A list that starts with the device, or null.
        required property var reading
        property var last: null

        onReadingChanged: {
            if (reading && reading[0] === last?.[0] && String(reading) !== String(last))
                root.show(port);
            last = reading;
        }
        Component.onCompleted: last = reading
    }

    Watch { port: Sound.output; reading: port.audio && [port.audio, Math.round(port.audio.volume * 100), port.audio.muted] }

    // Not its volume, which a call's automatic gain changes all the time.
    Watch { port: Sound.input; reading: port.audio && [port.audio, port.audio.muted] }

    Watch { reading: Backlight.percent < 0 ? null : [Backlight, Backlight.percent] }

    Timer { id: expiry; interval: 1500 }

    LazyLoader {
        active: expiry.running && Shell.sheet !== "controls" && !Capture.needsClearScreen

        PanelWindow {
            anchors.bottom: true
            implicitWidth: 300
            implicitHeight: 52 + Theme.wide
            exclusiveZone: 0
            color: "transparent"
            mask: Region {}
            // Above a fullscreen app, but never above a consent request.
            WlrLayershell.layer: Shell.isAsking ? WlrLayer.Top : WlrLayer.Overlay
            WlrLayershell.namespace: "souveraine-osd"

            Rectangle { width: parent.width; height: 52; radius: height / 2; color: Theme.panel; border.color: Theme.edge }

            Level { x: Theme.gap; width: parent.width - Theme.gap - 20; height: 52; port: root.port }
        }
    }
}
