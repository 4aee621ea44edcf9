import QtQuick
import QtQuick.Layouts
import "../kit"
import "../state"

// Shows `Trouble` across a page that has no other content.
Placard {
    id: root

    icon: Trouble.found?.icon ?? ""
    title: Trouble.found?.title ?? ""
    text: Trouble.found?.text ?? ""

    GridLayout {
        width: parent.width
        columns: root.height < Theme.low ? 2 : 1
        rowSpacing: Theme.inset

        CodeBlock {
            Layout.fillWidth: true
            visible: text !== ""
            text: Trouble.found?.command ?? ""
        }

        Button {
            Layout.alignment: Qt.AlignCenter
            text: Trouble.found?.remedy ?? ""
            kind: "primary"
            onClicked: Trouble.mend()
        }
    }
}
