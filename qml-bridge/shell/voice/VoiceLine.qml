import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// Shows the microphone's level while it records, and then `Flash`.
Tile {
    readonly property bool isBad: Flash.isBad && Flash.text !== ""

    canPress: false
    fill: Theme.well
    edge: isBad ? Theme.danger : Theme.line
    icon: Flash.isHearing ? "microphone" : Flash.text !== "" ? Flash.icon : "speaker"
    iconColor: isBad ? Theme.danger : Theme.accent
    title: Flash.text || ({ starting: "Opening the microphone", listening: "Listening", transcribing: "Transcribing", speaking: "Speaking" }[Voice.stage] ?? "")
    titleLines: 6

    Meter {
        visible: Voice.stage === "listening"
        rightPadding: Theme.inset
        level: Voice.level
    }
}
