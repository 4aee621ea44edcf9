import QtQuick
import "../../Souveraine"
import "../kit"

// What the user said. A long text is folded to its beginning.
Item {
    id: root

    property string text
    property bool isUnfolded: false
    property alias marks: words.marks
    readonly property alias column: column

    readonly property string beginning: text.slice(0, 480).replace(/[\ud800-\udbff]$/, "").split("\n", 8).join("\n").trim()
    // A text that is only a little longer than its beginning is not worth a press.
    readonly property bool isLong: text.length > 900 || text.split("\n", 15).length > 14
    // Qt lays out all of a text at once, so more than this would stall the shell.
    readonly property int maximumLength: 50000
    readonly property string rest: text.length > maximumLength ? `\n… and ${text.length - maximumLength} more characters, which Copy includes` : ""

    signal foldToggled

    implicitHeight: bubble.y + bubble.height

    Rectangle {
        id: bubble

        anchors.right: parent.right
        y: Theme.gap
        width: Math.max(Math.ceil(words.contentWidth), root.isLong ? fold.width : 0) + column.x * 2
        height: column.height + column.y + (root.isLong ? fold.height : column.y)
        radius: Theme.radius + 2
        bottomRightRadius: Theme.tight + 2
        color: Theme.tonal

        TextColumn {
            id: column

            x: Theme.inset + 2
            y: Theme.gap + 2
            whole: root.text

            Prose {
                id: words

                width: root.width * 0.88 - column.x * 2
                source: root.isLong && !root.isUnfolded ? `${root.beginning} …` : root.text.slice(0, root.maximumLength) + root.rest
                isPlain: true
                horizontalAlignment: Text.AlignLeft
                color: Theme.tonalInk
                selectionColor: Qt.alpha(Theme.accent, 0.35)
                selectedTextColor: color
                font { family: Theme.family; pixelSize: Theme.regular }
            }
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
