pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../../Souveraine"

// Installed apps by desktop id, and their windows. None of it needs the service.
Singleton {
    // As the bridge lists them, sorted by name. Quickshell's own list has entries that GLib would not show.
    property var installed: []
    readonly property var byId: new Map(installed.map(it => [it.id, it]))
    // Why the apps could not be listed, or empty.
    property string error
    readonly property var toplevels: Array.from(ToplevelManager.toplevels.values)
    readonly property var running: Array.from(new Set(toplevels.map(window => appOf(window)))).filter(app => app !== "")
    readonly property Toplevel active: ToplevelManager.activeToplevel
    // The windows that have had the focus, the latest first.
    property var focusHistory: []
    // Whether the phone's home screen covers the windows.
    property bool isHome: false
    readonly property bool isBridgeStarted: Bridge.started

    function refresh(): void {
        Bridge.request({ type: "apps" }, (result, failure) => {
            error = failure;
            const sorted = result?.sort((a, b) => a.name.localeCompare(b.name)) ?? installed;
            if (JSON.stringify(sorted) !== JSON.stringify(installed))
                installed = sorted;
        });
    }

    function entry(app: string): var {
        return byId.get(app) ?? null;
    }

    // An app that is not listed, such as a portal's dialog, can still have a window and a hidden entry.
    function name(app: string): string {
        return (entry(app) ?? DesktopEntries.byId(app))?.name ?? app;
    }

    function icon(app: string): string {
        return (entry(app) ?? DesktopEntries.byId(app))?.icon ?? "";
    }

    // The desktop id of a window's app, or the window's own app id if there is no desktop entry.
    function appOf(window: Toplevel): string {
        const id = window?.appId ?? "";
        return id === "" ? "" : (entry(id) ?? DesktopEntries.heuristicLookup(id))?.id ?? id;
    }

    function title(window: Toplevel): string {
        return Shell.mustHide ? "" : window?.title.slice(0, 200) ?? "";
    }

    function windows(app: string): var {
        return toplevels.filter(window => appOf(window) === app);
    }

    // Every window, the one that last had the focus first.
    function recentWindows(): var {
        return Array.from(new Set(focusHistory.concat(toplevels))).filter(window => toplevels.includes(window));
    }

    function focusWindow(window: Toplevel): void {
        window?.activate();
        isHome = false;
    }

    // Goes to the app's latest window, or to its next one if it has the focus. Starts the app if it has none.
    function activate(app: string): void {
        const open = windows(app);
        if (open.length === 0) {
            launch(app);
            return;
        }
        const index = open.indexOf(active);
        focusWindow(index < 0 ? recentWindows().find(window => open.includes(window)) : open[(index + 1) % open.length]);
        if (index < 0)
            Bridge.request({ type: "used", app: app }, null);
    }

    function launch(app: string): void {
        Bridge.request({ type: "launch", app: app }, (result, failure) => {
            if (failure)
                Flash.show("", `${name(app)} did not start. ${Words.sentence(failure)}`, true);
            else
                Bridge.request({ type: "used", app: app }, null);
        });
    }

    onActiveChanged: focusHistory = (active ? [active] : []).concat(recentWindows().filter(window => window !== active))
    // A new window must not open unseen.
    onToplevelsChanged: isHome = isHome && toplevels.every(window => focusHistory.includes(window))
    onIsBridgeStartedChanged: refresh()
    Component.onCompleted: {
        DesktopEntries.applicationsChanged.connect(() => Qt.callLater(refresh));
        refresh();
    }
}
