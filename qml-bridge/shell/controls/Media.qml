pragma Singleton

import Quickshell
import Quickshell.Services.Mpris
import "../state"
import "../wallpaper"

// The media player that plays, or else the one that played last.
Singleton {
    id: root

    // playerctld only mirrors another player.
    readonly property var players: Mpris.players.values.filter(it => !it.dbusName.endsWith(".playerctld"))
    readonly property MprisPlayer playing: players.find(it => it.isPlaying) ?? null
    property string lastPlaying
    readonly property MprisPlayer player: playing ?? players.find(it => it.dbusName === lastPlaying) ?? players.find(it => it.trackTitle !== "") ?? null
    readonly property string title: (Shell.mustHide ? "" : Words.cut(player?.trackTitle ?? "") || player?.identity) || "Media"
    readonly property string artist: Shell.mustHide ? "" : Words.cut(player?.trackArtist ?? "")
    readonly property alias cover: art.url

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

    onPlayingChanged: lastPlaying = playing?.dbusName ?? lastPlaying

    RegularFile { id: art; given: Shell.mustHide ? "" : root.player?.trackArtUrl ?? "" }
}
