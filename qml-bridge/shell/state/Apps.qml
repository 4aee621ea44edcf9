pragma Singleton

import Quickshell
import Quickshell.Wayland

// Installed and running apps, by desktop id. None of it needs the service.
Singleton {
    readonly property var installed: Array.from(DesktopEntries.applications.values).sort((a, b) => a.name.localeCompare(b.name))
    readonly property var running: Array.from(new Set(ToplevelManager.toplevels.values.map(window => appOf(window)))).filter(app => app !== "")

    function entry(app: string): DesktopEntry {
        return installed.find(it => it.id === app) ?? null;
    }

    function name(app: string): string {
        return entry(app)?.name ?? app;
    }

    // The desktop id of a window's app, or the window's own app id if there is no desktop entry.
    function appOf(window: Toplevel): string {
        return (entry(window.appId) ?? DesktopEntries.heuristicLookup(window.appId))?.id ?? window.appId;
    }

    function windows(app: string): var {
        return ToplevelManager.toplevels.values.filter(window => appOf(window) === app);
    }

    // Returns desktop ids, best match first. An empty query returns the apps in `first`, and then all others.
    function search(query: string, first: var): var {
        const wanted = query.trim().toLowerCase();
        const has = words => words.toLowerCase().includes(wanted);
        const leading = installed.filter(it => it.name.toLowerCase().startsWith(wanted));
        const others = installed.filter(it => has(`${it.name} ${it.genericName} ${it.id} ${it.keywords.join(" ")}`));
        const found = leading.concat(others).map(it => it.id);
        return Array.from(new Set((wanted === "" ? first : []).concat(found)));
    }

    // Focuses the app's next window, or starts it.
    function activate(app: string): void {
        const open = windows(app);
        if (open.length === 0)
            launch(app);
        else
            open[(open.findIndex(window => window.activated) + 1) % open.length].activate();
    }

    function launch(app: string): void {
        const it = entry(app);
        const terminal = Quickshell.env("TERMINAL");
        // Quickshell itself ignores Terminal=true.
        if (it?.runInTerminal)
            Quickshell.execDetached((terminal ? [terminal, "-e"] : ["xdg-terminal-exec"]).concat(Array.from(it.command)));
        else
            it?.execute();
    }
}
