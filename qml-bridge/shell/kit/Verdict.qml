import QtQuick
import "../../Souveraine"
import "../state"

// Shows an action's status, and an Undo button while it can be undone.
Row {
    id: root

    property string status
    // The action's id in the trail, or empty if it cannot be undone.
    property string action
    // A description of the action, for screen readers.
    property string what

    readonly property string undo: action === "" ? "" : Trail.undoState(action)
    readonly property bool isUndone: undo === "done" || undo === "unconfirmed"
    readonly property bool canUndo: undo === "possible"

    rightPadding: canUndo ? 0 : Theme.gap + 2

    Icon {
        anchors.verticalCenter: parent.verticalCenter
        visible: root.status === "done" && !root.isUndone
        name: "check"
        size: 16
        color: Theme.faint
        Accessible.name: "Done"
    }

    Caption {
        anchors.verticalCenter: parent.verticalCenter
        visible: root.status !== "done" || root.isUndone
        text: !root.isUndone ? Words.sentence(root.status === "running" && Agent.presence === "asking" ? "waiting" : root.status) : root.undo === "done" ? "Undone" : "Undo unconfirmed"
        color: root.status === "refused" || root.status === "failed" ? Theme.danger : Theme.faint
        font.weight: Font.Medium
    }

    Button {
        visible: root.canUndo
        text: "Undo"
        name: `Undo: ${root.what}`
        enabled: Bridge.online
        onClicked: Trail.undo(root.action, Shell.complain)
    }
}
