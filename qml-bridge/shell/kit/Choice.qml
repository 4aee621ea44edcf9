import QtQuick

// A row that fills its column, and that may be the chosen one.
Tile {
    property bool isChosen: false
    // The icon at its end.
    property alias mark: end.name

    width: parent?.width ?? 0
    fill: isChosen ? Theme.card : "transparent"
    iconColor: isChosen ? Theme.accent : Theme.faint
    Accessible.selected: isChosen

    Icon { id: end; visible: name !== ""; implicitWidth: size + Theme.gap; size: 16; color: Theme.faint }
}
