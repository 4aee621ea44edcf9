import QtQuick
import "../state"
import "../wallpaper"

// Picks the wallpaper from the user's pictures, or by its path.
Picker {
    id: root

    readonly property string hills: "Drawn hills"
    property string failure

    title: "Wallpaper"
    placeholder: "Find a picture, or type its path"
    warning: failure || Wallpapers.fault
    chosen: Settings.shorten(Wallpapers.path) || hills
    onPicked: name => failure = Wallpapers.choose(name === hills ? "" : name)
    Component.onCompleted: Wallpapers.list(true).then(paths => root && (names = [hills].concat(paths)))
}
