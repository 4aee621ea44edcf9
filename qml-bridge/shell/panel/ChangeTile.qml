import "../kit"
import "../state"

// A commit to memory. It is flagged if the agent had read outside text, which may have influenced the change.
Choice {
    required property var change
    readonly property bool isSuspect: change.outside?.length > 0

    icon: isSuspect ? "alert" : "clock"
    iconColor: isSuspect ? Theme.danger : Theme.faint
    title: change.summary ?? ""
    subtitle: [change.time && Words.when(change.time), change.author, isSuspect && `after reading ${change.outside.join(", ")}`].filter(Boolean).join(" · ")
}
