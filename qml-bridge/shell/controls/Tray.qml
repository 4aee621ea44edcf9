pragma Singleton

import Quickshell
import Quickshell.Services.SystemTray
import "../state"

// The apps' status icons, without those that say they have nothing to show.
Singleton {
    readonly property var items: Settings.isOn("bar") && !Shell.mustHide ? SystemTray.items.values.filter(it => it.status !== Status.Passive) : []
    // The `SystemTrayItem` whose menu the quick settings show.
    property var opened: null
    // Whether leaving the menu closes the quick settings, because they were opened only for it.
    property bool isMenuAlone: false

    function nameOf(item: var): string {
        return Words.cut(item?.title || item?.tooltipTitle || item?.id || "");
    }

    function openMenu(item: SystemTrayItem, screen: ShellScreen): void {
        isMenuAlone = Shell.sheet !== "controls";
        Shell.open("controls", screen);
        opened = item.hasMenu ? item : null;
    }

    function activate(item: SystemTrayItem, screen: ShellScreen): void {
        if (item.onlyMenu)
            return openMenu(item, screen);
        item.activate();
        if (Shell.sheet === "controls")
            Shell.close();
    }

    onItemsChanged: opened = items.includes(opened) ? opened : null
}
