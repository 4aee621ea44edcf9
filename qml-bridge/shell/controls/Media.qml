pragma Singleton

import Quickshell
import Quickshell.Services.Mpris
import "../settings"
import "../state"

// The media player that plays, or else the one that played last.
Singleton {
    // playerctld only mirrors another player.
    readonly property var players: Mpris.players.values.filter(it => !it.dbusName.endsWith(".playerctld"))
    readonly property MprisPlayer playing: players.find(it => it.isPlaying) ?? null
    property string lastPlaying
    readonly property MprisPlayer player: playing ?? players.find(it => it.dbusName === lastPlaying) ?? players.find(it => it.trackTitle !== "") ?? null
    readonly property string title: (Shell.mustHide ? "" : Words.cut(player?.trackTitle ?? "") || player?.identity) || "Media"
    readonly property string artist: Shell.mustHide ? "" : Words.cut(player?.trackArtist ?? "")
    // Only a local file, so that a player cannot make the shell fetch an address.
    readonly property string offeredCover: !Shell.mustHide && player?.trackArtUrl.startsWith("file:///") ? player.trackArtUrl : ""
    property string cover

    function toggle(): void {
        if (player?.canTogglePlaying)
            player.togglePlaying();
    }

    function next(): void {
        if (player?.canGoNext)
            player.next();
    }

    function previous(): void {
        if (player?.canGoPrevious)
            player.previous();
    }

    // Only a regular file, because a pipe would block the thread that loads every picture.
    onOfferedCoverChanged: {
        const asked = offeredCover;
        cover = "";
        if (asked)
            Programs.run(["test", "-f", decodeURIComponent(asked.slice("file://".length).replace(/%(?![0-9a-f]{2})/gi, "%25"))]).then(ended => cover = ended.isOk && asked === offeredCover ? asked : cover);
    }
    onPlayingChanged: lastPlaying = playing?.dbusName ?? lastPlaying
}
