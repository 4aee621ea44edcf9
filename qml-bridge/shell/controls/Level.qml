import QtQuick
import QtQuick.Layouts
import "../kit"

// A slider between its icon and its percentage. It sets the volume of its `port`, or without one the brightness.
RowLayout {
    id: root

    property Sound.Port port: null
    readonly property real value: port?.volume ?? Backlight.percent / 100
    readonly property string name: port ? (port.isOutput ? "Volume" : "Microphone volume") : "Brightness"

    visible: port ? port.audio !== null : Backlight.percent >= 0
    spacing: Theme.tight

    Button {
        icon: root.port?.icon ?? "sun"
        name: root.port ? `${root.port.isMuted ? "Unmute" : "Mute"} the ${root.port.isOutput ? "sound" : "microphone"}` : ""
        canPress: root.port !== null
        ink: Theme.ink
        onClicked: root.port.toggleMute()
    }

    Slider {
        Layout.fillWidth: true
        name: root.name
        value: root.value
        color: root.port?.isMuted ? Theme.faint : Theme.accent
        onMoved: value => root.port ? root.port.setVolume(value) : Backlight.request({ percent: Math.round(value * 100) })
    }

    Caption { Layout.preferredWidth: 40; horizontalAlignment: Text.AlignRight; text: root.port?.isMuted ? "Muted" : `${Math.round(root.value * 100)}%` }
}
