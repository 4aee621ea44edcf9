pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io
import "../settings"
import "../state"

// The chosen wallpaper, and the pictures that there are to choose from.
Singleton {
    id: root

    readonly property int maxListed: 500
    // The absolute path of the picture, or empty for the hills.
    readonly property string path: Settings.values.wallpaper
    // Whether `path` is known to be a regular file. Opening a pipe would block Qt's only thread for pictures.
    readonly property bool isFound: path !== "" && foundPath === path
    property string foundPath
    // Why the picture cannot be shown, or empty.
    property string fault

    function url(path: string): string {
        return `file://${path.split("/").map(encodeURIComponent).join("/")}`;
    }

    function check(): void {
        const asked = path;
        foundPath = "";
        fault = "";
        if (asked === "")
            return;
        Programs.run(["test", "-f", asked]).then(ended => {
            if (asked !== path)
                return;
            foundPath = ended.isOk ? asked : "";
            fault = ended.isOk ? "" : `There is no file ${Settings.shorten(asked)} for the wallpaper.`;
        });
    }

    // Called when a file could not be decoded.
    function reject(broken: string): void {
        if (broken === path)
            fault = `The wallpaper ${Settings.shorten(path)} cannot be shown. It is damaged, unreadable, too large or not a picture.`;
    }

    // Saves the choice, and returns the reason for a failure, or "". Choosing a file again retries it.
    function choose(chosen: string): string {
        const failure = Settings.set("wallpaper", Settings.shorten(chosen) || undefined);
        if (fault !== "")
            check();
        return failure;
    }

    function picturesFolder(): string {
        const named = /^XDG_PICTURES_DIR="(.*[^\/])\/?"/m.exec(userDirs.text())?.[1].replace("$HOME", () => Settings.home);
        return named && named !== Settings.home ? named : `${Settings.home}/Pictures`;
    }

    // The folders whose pictures are meant to be wallpapers, and so to be seen by anyone near the screen.
    function publicFolders(): var {
        const data = [Quickshell.env("XDG_DATA_HOME") || `${Settings.home}/.local/share`].concat((Quickshell.env("XDG_DATA_DIRS") || "/usr/local/share:/usr/share").split(":"));
        const own = ["Wallpapers", "wallpapers"].map(name => `${picturesFolder()}/${name}`);
        return data.filter(it => it.startsWith("/")).reduce((all, it) => all.concat(`${it}/backgrounds`, `${it}/wallpapers`), own);
    }

    // A promise of the pictures' paths, in the order of `folders`. Hidden files and links are left out.
    function list(folders: var): var {
        const filter = ["-mindepth", "1", "-maxdepth", "4", "-name", ".*", "-prune", "-o", "-type", "f", "-print0"];
        return Programs.run(["find", "-H"].concat(folders, filter)).then(ended => {
            const paths = ended.output.split("\0").filter(it => /\.(jpe?g|png|webp|svg|gif|bmp)$/i.test(it)).sort();
            return Array.from(new Set(folders.reduce((all, folder) => all.concat(paths.filter(it => it.startsWith(`${folder}/`))), [])));
        });
    }

    onPathChanged: check()
    Component.onCompleted: check()

    FileView {
        id: userDirs

        path: `${Quickshell.env("XDG_CONFIG_HOME") || `${Settings.home}/.config`}/user-dirs.dirs`
        preload: false
        blockAllReads: true
        printErrors: false
    }
}
