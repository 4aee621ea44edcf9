import QtQuick
import Quickshell
import "../../Souveraine"
import "../kit"
import "../state"

// The buttons under a message. Under a reply, edit and retry apply to the message that it answers.
Row {
    id: root

    required property int row
    required property string text
    required property bool isReply
    // A turn that a reminder started has no message of the user's.
    readonly property var question: Agent.transcript.questionAt(row)
    readonly property Action pointed: [copy, edit, retry].find(it => it.isHovered || it.activeFocus) ?? null

    layoutDirection: isReply ? Qt.LeftToRight : Qt.RightToLeft

    component Action: Button {
        implicitWidth: Shell.isTouch ? Theme.finger : 28
        implicitHeight: implicitWidth
        iconSize: 16
    }

    Row {
        Action {
            id: copy

            icon: copied.running ? "check" : "copy"
            name: root.isReply ? "Copy the reply" : "Copy the message"
            onClicked: {
                Quickshell.clipboardText = root.text;
                copied.restart();
            }
        }

        Action {
            id: edit

            visible: root.question !== null
            icon: "edit"
            name: root.isReply ? "Edit the question" : "Edit the message"
            onClicked: Draft.edit(root.question)
        }

        Action {
            id: retry

            visible: root.question !== null
            icon: "retry"
            name: root.isReply ? "Ask again" : "Send again"
            onClicked: Draft.resend(root.question)
        }
    }

    Caption {
        anchors.verticalCenter: parent.verticalCenter
        padding: Theme.tight
        text: copied.running ? "Copied" : root.pointed?.name ?? ""
    }

    Timer {
        id: copied

        interval: 1500
    }
}
