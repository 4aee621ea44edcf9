import Quickshell
import Quickshell.Io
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

        // Opens or closes "conversation", "today", "body", "memory" or "apps".
        function page(name: string): string {
            const names = Array.from(Shell.pages).concat(Shell.isGuest ? [] : ["apps"]);
            if (!names.includes(name))
                return `The pages are: ${names.join(", ")}`;
            Shell.toggle(name, null);
            return "";
        }

        target: "panel"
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
