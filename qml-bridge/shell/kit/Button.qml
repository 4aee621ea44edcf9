import QtQuick

// A pill-shaped button with an icon, a text or both.
Pressable {
    id: root

    property string icon
    property string text
    // "plain", "tonal" or "primary".
    property string kind: "plain"
    property real padding: kind === "primary" ? Theme.wide : Theme.inset
    // A small button stays large enough for a finger on a touch screen.
    property bool isSmall: false
    property string shortcut

    name: text
    hint: text === "" ? `${name}   ${shortcut}`.trim() : ""
    implicitHeight: isSmall ? Theme.smallTarget : Theme.target
    implicitWidth: text === "" ? implicitHeight : row.implicitWidth + (padding + margin) * 2
    margin: (Theme.target - 32) / 3
    radius: height / 2
    fill: kind === "primary" ? Theme.accent : kind === "tonal" ? Theme.tonal : "transparent"
    ink: kind === "primary" ? Theme.accentInk : kind === "tonal" ? Theme.tonalInk : text === "" ? Theme.faint : Theme.accent

    Row {
        id: row

        anchors.centerIn: parent
        spacing: 6

        Icon {
            anchors.verticalCenter: parent.verticalCenter
            visible: root.icon !== ""
            name: root.icon
            size: root.text === "" && !root.isSmall ? 20 : 16
            color: root.ink
        }

        Label {
            anchors.verticalCenter: parent.verticalCenter
            visible: root.text !== ""
            text: root.text
            color: root.ink
            font.pixelSize: Theme.regular - 1
            font.weight: Font.DemiBold
        }
    }
}
