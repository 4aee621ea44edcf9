pragma Singleton

import Quickshell
import Quickshell.Hyprland
import Quickshell.I3
import Quickshell.WindowManager

// The workspaces of sway, Hyprland, or any compositor with ext-workspace. Each has `name`, `active` and `urgent`.
Singleton {
    readonly property bool isHyprland: Boolean(Quickshell.env("HYPRLAND_INSTANCE_SIGNATURE"))
    readonly property bool isSway: !isHyprland && Boolean(Quickshell.env("SWAYSOCK"))
    readonly property var all: {
        if (isSway)
            return Array.from(I3.workspaces.values).sort((a, b) => byNumber(a.number, b.number));
        if (isHyprland)
            return Hyprland.workspaces.values.filter(it => !it.name.startsWith("special")).sort((a, b) => byNumber(a.id, b.id));
        return WindowManager.windowsets.filter(it => it.shouldDisplay).sort((a, b) => (a.coordinates[0] ?? 0) - (b.coordinates[0] ?? 0)); // qmllint disable unresolved-type
    }
    readonly property string focused: all.find(it => it.focused ?? it.active)?.name ?? ""

    // A workspace that has only a name has a negative number, and comes last.
    function byNumber(a: int, b: int): int {
        return (a < 0) - (b < 0) || Math.abs(a) - Math.abs(b);
    }

    function onScreen(name: string): var {
        if (isSway || isHyprland)
            return all.filter(it => it.monitor?.name === name);
        return all.filter(it => !it.projection?.screens.length || it.projection.screens.some(screen => screen.name === name));
    }

    // Quickshell's own `activate` cannot reach a workspace without a number on sway.
    function focus(name: string): void {
        const workspace = all.find(it => it.name === name);
        const quote = name.includes('"') ? "'" : '"';
        if (name === "")
            return;
        if (isSway && !name.includes(quote) && !name.includes("\\"))
            I3.dispatch(`workspace --no-auto-back-and-forth ${quote}${name}${quote}`);
        else if (isHyprland && !Hyprland.usingLua)
            Hyprland.dispatch(`workspace ${workspace?.id > 0 ? workspace.id : /^\d+$/.test(name) ? name : `name:${name}`}`);
        else if (isHyprland && !workspace && /^\d+$/.test(name))
            Hyprland.dispatch(`hl.dsp.focus({ workspace = ${name} })`);
        else
            workspace?.activate();
    }
}
