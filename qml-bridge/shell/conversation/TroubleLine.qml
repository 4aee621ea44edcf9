import "../kit"
import "../state"

// `Trouble`, beside something else to show.
Tile {
    canPress: false
    radius: Theme.radius
    fill: Theme.well
    edge: Theme.line
    icon: Trouble.found?.icon ?? ""
    iconColor: Theme.accent
    title: Trouble.found?.title ?? ""
    subtitle: Trouble.found?.text ?? ""
    subtitleLines: 3

    Button {
        text: Trouble.found?.remedy ?? ""
        onClicked: Trouble.mend()
    }
}
