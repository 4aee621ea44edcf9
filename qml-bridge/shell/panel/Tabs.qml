pragma ComponentBehavior: Bound

import QtQuick
import "../kit"
import "../state"

// A tab for each page, in a column at the side or in a row at the bottom.
Item {
    id: root

    property bool isRow: false
    readonly property bool hasLabels: isRow || height >= 260

    Rectangle {
        x: root.isRow ? 0 : root.width - 1
        width: root.isRow ? root.width : 1
        height: root.isRow ? 1 : root.height
        color: Qt.alpha(Theme.ink, 0.06)
    }

    Grid {
        y: root.isRow || !root.hasLabels ? 0 : Theme.gap
        columns: root.isRow ? 4 : 1

        Repeater {
            model: [["conversation", "talk", "Talk"], ["today", "sun", "Today"], ["body", "pulse", "Body"], ["memory", "book", "Memory"]]

            Pressable {
                id: tab

                required property var modelData
                readonly property bool isOn: Shell.page === modelData[0]

                width: root.isRow ? root.width / 4 : root.width
                height: root.hasLabels ? Theme.band : Theme.finger
                margin: 3
                radius: Theme.radius
                name: `${modelData[2]} tab`
                onClicked: Shell.open(modelData[0], null)

                Rectangle {
                    id: pill

                    anchors.horizontalCenter: parent.horizontalCenter
                    y: Theme.gap
                    width: 48
                    height: 28
                    radius: height / 2
                    color: tab.isOn ? Theme.tonal : "transparent"

                    Icon {
                        anchors.centerIn: parent
                        name: tab.modelData[1]
                        color: tab.isOn ? Theme.tonalInk : Theme.faint
                    }
                }

                Caption {
                    anchors { horizontalCenter: parent.horizontalCenter; top: pill.bottom; topMargin: 2 }
                    visible: root.hasLabels
                    text: tab.modelData[2]
                    color: tab.isOn ? Theme.ink : Theme.faint
                    font.weight: Font.Medium
                }
            }
        }
    }
}
