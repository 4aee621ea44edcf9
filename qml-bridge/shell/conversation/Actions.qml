import QtQuick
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

    CopyButton {
        isSmall: true
        name: root.isReply ? "Copy the reply" : "Copy the message"
        content: root.text
    }

    Button {
        visible: root.question !== null
        isSmall: true
        icon: "edit"
        name: root.isReply ? "Edit the question" : "Edit the message"
        onClicked: Draft.edit(root.question)
    }

    Button {
        visible: root.question !== null
        isSmall: true
        icon: "retry"
        name: root.isReply ? "Ask again" : "Send again"
        onClicked: Draft.resend(root.question)
    }
}
