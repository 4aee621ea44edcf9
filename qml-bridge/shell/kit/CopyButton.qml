import QtQuick
import Quickshell

// Copies `content`, and then shows a tick for a moment.
Button {
    required property string content

    icon: tick.running ? "check" : "copy"
    name: "Copy"
    onClicked: {
        Quickshell.clipboardText = content;
        tick.restart();
    }

    Timer {
        id: tick

        interval: 1500
    }
}
