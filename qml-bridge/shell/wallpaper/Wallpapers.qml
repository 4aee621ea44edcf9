pragma Singleton

import Quickshell
import Quickshell.Io
import "../settings"
import "../state"

// The chosen wallpaper, and the pictures that there are to choose from.
Singleton {
    id: root

    // The absolute path of the picture, or empty for the hills.
    readonly property string path: Settings.values.wallpaper
    readonly property alias source: file.url
    // Why the picture cannot be shown, or empty.
    readonly property string fault: file.isMissing ? `There is no file ${Settings.shorten(path)} for the wallpaper.`
        : isBroken ? `The wallpaper ${Settings.shorten(path)} cannot be shown. It is damaged, unreadable, too large or not a picture.` : ""
    property bool isBroken: false
    readonly property FileView userDirs: FileView {
        path: `${Quickshell.env("XDG_CONFIG_HOME") || `${Settings.home}/.config`}/user-dirs.dirs`
        blockLoading: true
        printErrors: false
    }

    function url(path: string): string {
        return `file://${path.split("/").map(encodeURIComponent).join("/")}`;
    }

    // Saves the choice, and returns the reason for a failure, or "". Choosing a bad file again retries it.
    function choose(chosen: string): string {
        const failure = Settings.set("wallpaper", Settings.shorten(chosen) || undefined);
        if (failure === "" && fault !== "")
            file.check();
        return failure;
    }

    // A promise of the pictures in the folders of wallpapers and, with `includesPrivate`, in the rest of the user's
    // pictures folder. Hidden files and links are left out.
    function list(includesPrivate: bool): var {
        const pictures = /^XDG_PICTURES_DIR="(.*\/.+)"/m.exec(userDirs.text())?.[1].replace("$HOME", () => Settings.home) ?? `${Settings.home}/Pictures`;
        const folders = [includesPrivate ? pictures : `${pictures}/Wallpapers`, `${Settings.home}/.local/share/backgrounds`, "/usr/share/backgrounds", "/usr/share/wallpapers"];
        const filter = ["-mindepth", "1", "-maxdepth", "4", "-name", ".*", "-prune", "-o", "-type", "f", "-print0"];
        return Programs.run(["find", "-H"].concat(folders, filter)).then(ended => ended.output.split("\0").filter(it => /\.(jpe?g|png|webp|svg)$/i.test(it)).sort().map(Settings.shorten));
    }

    onSourceChanged: isBroken = false

    RegularFile { id: file; given: root.path }
}
