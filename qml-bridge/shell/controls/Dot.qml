import QtQuick
import "../kit"

// A mark on the upper right corner of its parent.
Rectangle {
    x: parent.width - width / 2 - 1
    y: -height / 2 + 2
    width: 10
    height: width
    radius: width / 2
    color: Theme.accent
    border { color: Theme.panel; width: 1.5 }
    Accessible.role: Accessible.Indicator
}
