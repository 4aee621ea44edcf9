pragma ComponentBehavior: Bound

import QtQuick
import Quickshell.Services.Pipewire
import "../kit"

// The outputs and the microphones, each with its volume.
ControlsPage {
    title: "Sound"

    component Section: Column {
        id: section

        required property Sound.Port port

        width: parent.width
        visible: port.devices.length > 0

        Heading { text: section.port.isOutput ? "Output" : "Microphone" }

        Level { width: parent.width - Theme.inset; port: section.port }

        Repeater {
            model: section.port.devices

            Choice {
                required property PwNode modelData

                title: modelData?.description || modelData?.name || ""
                isChosen: modelData === section.port.device
                mark: isChosen ? "check" : ""
                onClicked: section.port.choose(modelData)
            }
        }
    }

    Section { port: Sound.output }

    Section { port: Sound.input }
}
