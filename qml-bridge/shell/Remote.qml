import QtQuick
import Quickshell
import Quickshell.Io
import "../Souveraine"
import "state"

// The IPC functions for key bindings and scripts: `qs -c souveraine ipc call TARGET FUNCTION`.
Scope {
    IpcHandler {
        function toggle(): void {
            if (Shell.sheet === "panel")
                Shell.close();
            else
                open();
        }

        function open(): void {
            Shell.open("conversation", null);
        }

        function close(): void {
            Shell.close();
        }

        // Opens or closes a page of the panel, or another sheet.
        function page(name: string): string {
            const names = Array.from(Shell.pages).concat(Array.from(Shell.sheets));
            if (!names.includes(name))
                return `The pages are: ${names.join(", ")}`;
            Shell.toggle(name, null);
            return "";
        }

        target: "panel"
    }

    IpcHandler {
        function selection(): void {
            Capture.ask("selection");
        }

        function region(): void {
            Capture.ask("region");
        }

        function window(): void {
            Capture.ask("window");
        }

        target: "ask"
    }

    IpcHandler {
        function start(): void {
            // A press and a release each start a process, and after a quick tap the release can arrive first.
            // Nothing would then end the recording, so let a pause end it.
            Voice.start(!strayRelease.running);
        }

        function stop(): void {
            if (!Voice.isRecording)
                strayRelease.restart();
            Voice.finish();
        }

        function toggle(): void {
            if (Voice.isRecording)
                Voice.finish();
            else
                Voice.start(false);
        }

        target: "voice"
    }

    Timer {
        id: strayRelease

        interval: 200
    }

    IpcHandler {
        function locked(value: bool): void {
            Shell.hearLocker(value);
        }

        function doNotDisturb(value: bool): void {
            Shell.report.doNotDisturb = value;
        }

        function screenShared(value: bool): void {
            Shell.report.screenShared = value;
        }

        target: "report"
    }
}
