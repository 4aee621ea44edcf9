import QtQuick
import Quickshell
import "../kit"
import "../state"

// The panel as an ordinary window, for a compositor without layer-shell.
FloatingWindow {
    title: "Souveraine"
    implicitWidth: PanelSize.width
    implicitHeight: Math.min(760, (screen?.height ?? Infinity) * 0.85)
    minimumSize: Qt.size(320, 320)
    color: Theme.panel
    onClosed: Shell.close()

    SheetKeys {
        anchors.fill: parent
        focus: true

        Pages {
            id: pages

            anchors.fill: parent
        }
    }

    Connections {
        // The compositor decides whether to raise the window, or only to point it out.
        function onWanted(): void {
            pages.Window.window?.requestActivate();
        }

        target: Shell
    }
}
