import QtQuick
import Quickshell
import "../kit"
import "../state"

// A button at the end of the dock, which opens a sheet.
Pressable {
    id: root

    // The sheet's name, which is also that of its icon.
    required property string sheet
    required property ShellScreen screen

    height: width
    radius: Theme.radius
    fill: Shell.isShowing(sheet) ? Theme.tonal : "transparent"
    onClicked: Shell.toggle(sheet, screen)

    Icon {
        anchors.centerIn: parent
        name: root.sheet
        size: 26
        color: Shell.isShowing(root.sheet) ? Theme.tonalInk : Theme.accent
    }
}
