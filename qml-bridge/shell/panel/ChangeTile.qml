import "../kit"
import "../state"

// A commit to memory. One that followed outside text is marked, since that may have steered it.
Tile {
    required property var change
    readonly property bool isSuspect: change.outside?.length > 0

    icon: isSuspect ? "alert" : "clock"
    iconColor: isSuspect ? Theme.danger : Theme.faint
    title: change.summary ?? ""
    subtitle: [change.time && Words.when(change.time), change.author, isSuspect && `after reading ${change.outside.join(", ")}`].filter(Boolean).join(" · ")
}
