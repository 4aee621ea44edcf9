import QtQuick
import "../kit"

// A row of a page of the quick settings.
Tile {
    property bool isChosen: false
    // The icon at its end.
    property alias mark: end.name

    width: parent?.width ?? 0
    radius: Theme.radius
    fill: isChosen ? Theme.card : "transparent"
    iconColor: isChosen ? Theme.accent : Theme.faint
    Accessible.checked: isChosen

    Icon { id: end; visible: name !== ""; implicitWidth: size + Theme.gap; size: 16; color: Theme.faint }
}
