pragma Singleton

import Quickshell
import Quickshell.Hyprland
import Quickshell.I3
import "../../Souveraine"
import "../lock"
import "../state"

// Locks, suspends or ends the session.
Singleton {
    // What the bridge says that logind and power-profiles-daemon offer.
    property var offers: []
    readonly property bool canExit: Workspaces.isSway || Workspaces.isHyprland
    readonly property var actions: [
        { id: "lock", title: "Lock", icon: "lock", isOffered: Locker.canLock },
        { id: "suspend", title: "Suspend", icon: "moon" },
        { id: "log_out", title: "Log out", icon: "leave", closesApps: true, isOffered: canExit },
        { id: "reboot", title: "Restart", synonym: "Reboot", icon: "retry", closesApps: true },
        { id: "power_off", title: "Power off", synonym: "Shut down", icon: "power", closesApps: true }
    ].filter(it => it.isOffered || offers.includes(it.id))
    // The action that waits for its confirmation in the quick settings.
    property var pending: null

    function refresh(): void {
        Bridge.request({ type: "power" }, result => offers = result ?? []);
    }

    // Performs one of `actions`, or asks first if it would close the apps.
    function ask(action: var): void {
        if (!action.closesApps)
            return perform(action.id);
        Shell.open("controls", Shell.screen);
        pending = action;
    }

    function perform(action: string): void {
        // The sheet would keep the keyboard from polkit's prompt.
        Shell.close();
        // A compositor that exits by itself returns to the login screen more reliably than one that logind kills.
        if (action === "log_out" && Workspaces.isSway)
            I3.dispatch("exit");
        else if (action === "log_out" && Workspaces.isHyprland)
            Hyprland.dispatch(Hyprland.usingLua ? "hl.dsp.exit()" : "exit");
        else if (action === "lock")
            Locker.lock();
        else
            Bridge.request({ type: "power", action: action }, (result, error) => error && explain(error));
    }

    function explain(failure: string): void {
        Shell.open("controls", Shell.screen);
        Shell.complain(failure);
    }
}
