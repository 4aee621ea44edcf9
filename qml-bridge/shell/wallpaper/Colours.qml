import QtQuick
import Quickshell
import "../../Souveraine"
import "../state"

// Gives the atmosphere the wallpaper's colour. It does so once for each picture, so that a later choice stands.
Scope {
    id: root

    readonly property string picture: Settings.values.wallpaper_colors ? Wallpapers.path : ""
    readonly property bool isDue: Bridge.online && picture !== (taken.values.picture ?? "")
    readonly property bool isGone: isDue && picture === ""
    readonly property bool isOurs: Atmosphere.name.toLowerCase() === taken.values.seed

    // The most vivid colour of the hue that fills most of the picture, or "" if the picture is grey. Each of
    // `colours` stands for the same number of pixels.
    function liveliest(colours: var): string {
        const chroma = it => it.hsvSaturation * it.hsvValue;
        const isAlike = (one, other) => Math.abs((one.hsvHue - other.hsvHue + 1.5) % 1 - 0.5) < 0.06;
        const vivid = colours.filter(it => chroma(it) > 0.08);
        const score = one => chroma(one) * Math.sqrt(vivid.filter(it => isAlike(one, it)).length);
        return String(vivid.sort((one, other) => score(other) - score(one))[0] ?? "");
    }

    // Without a seed, the atmosphere from before the wallpaper returns, unless another was chosen since.
    function adopt(seed: string): void {
        const before = isOurs ? taken.values.before : Atmosphere.name;
        if (Bridge.properties(Bridge.rootPath, "Atmosphere1").Held)
            return taken.change({ picture: picture });
        taken.change({ picture: picture, seed: seed, before: before });
        if ((seed || before) !== Atmosphere.name)
            Atmosphere.set(seed || before, Shell.complain);
    }

    onIsGoneChanged: Qt.callLater(() => isGone && adopt(""))

    StateFile {
        id: taken

        path: Quickshell.statePath("wallpaper-colours.json")
    }

    ColorQuantizer {
        source: root.isDue && Wallpapers.source === Wallpapers.url(root.picture) ? Wallpapers.source : ""
        depth: 5
        rescaleSize: 64
        onColorsChanged: Qt.callLater(() => String(source) !== "" && colors.length > 0 && root.adopt(root.liveliest(Array.from(colors))))
    }
}
