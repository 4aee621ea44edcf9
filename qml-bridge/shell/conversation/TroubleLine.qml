import "../kit"
import "../state"

// Shows `Trouble` as one row, for a page that has other content.
Tile {
    canPress: false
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
