//@ pragma ShellId souveraine

import Quickshell
import Quickshell.Io
import "Souveraine"
import "shell"

ShellRoot {
    Backdrop {}

    Bar {
        isPanelOpen: panel.visible
        onPresenceClicked: panel.visible = !panel.visible
    }

    Dock {}

    Report {}

    ChatPanel {
        id: panel
    }

    // For a key binding: qs -c souveraine ipc call panel toggle
    IpcHandler {
        function toggle(): void {
            panel.visible = !panel.visible;
        }

        function open(): void {
            panel.visible = true;
        }

        function close(): void {
            panel.visible = false;
        }

        // The panel's conversation as JSON, for scripts.
        function transcript(): string {
            const rows = Array.from({ length: Agent.transcript.count }, (_, row) => Agent.transcript.get(row));
            return JSON.stringify({
                online: Bridge.online,
                atmosphere: Atmosphere.name,
                rows: rows.map(row => ({ kind: row.kind, text: row.text, status: row.status }))
            });
        }

        target: "panel"
    }
}
