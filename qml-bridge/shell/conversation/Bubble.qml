import QtQuick
import "../kit"
import "../state"

// What the user said. A long text is folded to its beginning.
Item {
    id: root

    property string text
    property bool isUnfolded: false
    property alias marks: column.marks
    readonly property alias column: column

    readonly property string beginning: text.slice(0, 480).replace(/[\ud800-\udbff]$/, "").split("\n", 8).join("\n").trim()
    // A text that is only a little longer than its beginning is not worth a press.
    readonly property bool isLong: text.length > 900 || text.split("\n", 15).length > 14

    signal foldToggled

    implicitHeight: bubble.y + bubble.height

    Rectangle {
        id: bubble

        anchors.right: parent.right
        y: Theme.gap
        width: Math.max(Math.ceil(column.textWidth), root.isLong ? fold.width : 0) + column.x * 2
        height: column.height + column.y + (root.isLong ? fold.height : column.y)
        radius: Theme.radius + 2
        bottomRightRadius: Theme.tight + 2
        color: Theme.tonal

        Document {
            id: column

            x: Theme.inset + 2
            y: Theme.gap + 2
            width: root.width * 0.88 - x * 2
            source: root.isLong && !root.isUnfolded ? `${root.beginning} …` : Words.cutTo(root.text, 50000)
            whole: root.text
            isPlain: true
            color: Theme.tonalInk
            linkColor: color
        }

        Button {
            id: fold

            anchors { left: parent.left; bottom: parent.bottom }
            visible: root.isLong
            icon: root.isUnfolded ? "up" : "down"
            text: root.isUnfolded ? "Show less" : "Show all"
            ink: Theme.tonalInk
            onClicked: root.foldToggled()
        }
    }
}
