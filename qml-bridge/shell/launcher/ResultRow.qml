import QtQuick
import "../desk"
import "../kit"
import "../state"

// One of the rows of `Results`.
Column {
    id: root

    required property var row
    required property bool isSelected
    readonly property string kind: row.kind
    readonly property string app: row.app ?? ""
    readonly property bool isPinned: Pins.apps.includes(app)

    signal clicked

    function describeApp(): string {
        const entry = Apps.entry(app);
        return Apps.running.includes(app) ? `Running${Shell.isTouch ? "" : " · Shift-Enter for a new window"}` : entry ? entry.comment || entry.generic_name || "" : "Not installed";
    }

    Heading {
        visible: text !== ""
        topPadding: Theme.gap
        text: root.row.heading ?? ""
    }

    Choice {
        height: 52
        title: root.row.title
        subtitle: root.kind === "app" ? root.describeApp() : root.row.subtitle ?? ""
        isChosen: root.isSelected
        edge: root.isSelected ? Qt.alpha(Theme.accent, 0.35) : "transparent"
        leading: AppIcon {
            app: root.app
            symbol: root.row.icon ?? ""
            size: 32
        }
        onClicked: root.clicked()

        Button {
            visible: root.kind === "app" && Settings.isOn("dock")
            icon: "pin"
            name: `${root.isPinned ? "Unpin" : "Pin"} ${root.row.title}`
            kind: root.isPinned ? "tonal" : "plain"
            onClicked: Pins.toggle(root.app)
        }

        Caption {
            visible: root.kind === "ask" && !Shell.isTouch
            rightPadding: Theme.inset
            text: root.isSelected ? "Enter" : "Ctrl-Enter"
        }
    }
}
