pragma ComponentBehavior: Bound

import QtQuick
import "../kit"

// The session's actions. One that would close the apps asks first.
ControlsPage {
    id: root

    // The action that waits for its confirmation.
    property var pending: null

    title: pending ? `${pending.title}?` : "Session"
    remark: pending ? "Your apps will close, and work that is not saved will be lost." : ""
    onPendingChanged: {
        doubleClick.restart();
        (pending ? cancel : cancel.nextItemInFocusChain()).forceActiveFocus();
    }

    Repeater {
        model: root.pending ? [] : Session.actions

        Choice {
            required property var modelData

            title: modelData.title
            icon: modelData.icon
            onClicked: modelData.closesApps ? root.pending = modelData : Session.perform(modelData.id)
        }
    }

    Row {
        anchors.right: parent.right
        visible: root.pending !== null

        Button { id: cancel; text: "Cancel"; onClicked: root.pending = null }

        Button { text: `${root.pending?.title} now`; kind: "primary"; enabled: !doubleClick.running; onClicked: Session.perform(root.pending.id) }
    }

    // The button may appear under the pointer, where the second click of a double click would press it.
    Timer { id: doubleClick; interval: Application.styleHints.mouseDoubleClickInterval }
}
