import QtQuick
import Quickshell
import "../kit"
import "../state"

// One pill of the bar.
Pressable {
    // The page or the sheet that a press opens and closes, if any.
    property string opens
    readonly property bool isOn: opens !== "" && Shell.isShowing(opens)
    property int padding: Shell.isPhone ? Theme.gap + 2 : Theme.inset
    property alias spacing: row.spacing
    readonly property ShellScreen screen: (QsWindow.window as QsWindow)?.screen ?? null
    default property alias content: row.data

    implicitWidth: Math.max(Theme.finger, row.implicitWidth + (padding + margin) * 2)
    implicitHeight: Theme.finger
    margin: 6
    radius: height / 2
    fill: isOn ? Theme.tonal : Theme.panel
    edge: isOn ? fill : Theme.edge
    ink: isOn ? Theme.tonalInk : Theme.ink
    onClicked: opens && Shell.toggle(opens, screen)

    Row {
        id: row

        anchors.centerIn: parent
        height: 20
        spacing: Shell.isPhone ? 6 : Theme.gap
    }
}
