import QtQuick
import "../kit"
import "../wallpaper"

// The track that plays, and its buttons.
Tile {
    implicitHeight: 72
    visible: Media.player !== null
    canPress: false
    fill: Theme.card
    title: Media.title
    subtitle: Media.artist
    titleLines: 2
    leading: Photo {
        width: 48
        height: width
        source: Media.cover

        Icon { anchors.centerIn: parent; visible: Media.cover === ""; name: "music"; color: Theme.accent }

        // Rounds the cover's corners. The software renderer has no masks.
        Rectangle { anchors { fill: parent; margins: -5 } radius: 15; color: "transparent"; border { color: Theme.card; width: 5 } }
    }

    Button { icon: "previous"; name: "Previous track"; enabled: Media.player?.canGoPrevious ?? false; onClicked: Media.previous() }

    Button { icon: Media.playing ? "pause" : "play"; name: Media.playing ? "Pause" : "Play"; kind: "tonal"; onClicked: Media.toggle() }

    Button { icon: "next"; name: "Next track"; enabled: Media.player?.canGoNext ?? false; onClicked: Media.next() }
}
