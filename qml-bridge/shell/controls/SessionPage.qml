pragma ComponentBehavior: Bound

import QtQuick
import "../kit"

// The session's actions. One that would close the apps asks first.
ControlsPage {
    id: root

    readonly property var pending: Session.pending

    title: pending ? `${pending.title}?` : "Session"
    remark: pending ? "Your apps will close, and work that is not saved will be lost." : ""
    onPendingChanged: {
        doubleClick.restart();
        Qt.callLater(() => (root?.pending ? cancel : cancel?.nextItemInFocusChain())?.forceActiveFocus());
    }

    Repeater {
        model: root.pending ? [] : Session.actions

        Choice {
            required property var modelData

            title: modelData.title
            icon: modelData.icon
            onClicked: Session.ask(modelData)
        }
    }

    Row {
        anchors.right: parent.right
        visible: root.pending !== null

        Button { id: cancel; text: "Cancel"; onClicked: Session.pending = null }

        Button { text: `${root.pending?.title} now`; kind: "primary"; enabled: !doubleClick.running; onClicked: Session.perform(root.pending.id) }
    }

    // The button may appear under the pointer, where the second click of a double click would press it.
    Timer { id: doubleClick; interval: Application.styleHints.mouseDoubleClickInterval }
}
