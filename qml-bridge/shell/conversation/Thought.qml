import QtQuick
import "../kit"
import "../state"

// A thought from background work. It must not look like a message from the user or a reply from the agent.
Rectangle {
    id: root

    property string text
    property string source
    property bool isUrgent: false

    implicitHeight: words.implicitHeight + Theme.inset * 2
    radius: Theme.radius
    color: "transparent"
    border.color: Qt.alpha(Theme.muse, root.isUrgent ? 0.9 : 0.35)

    Icon {
        x: Theme.inset
        y: Theme.inset
        name: "spark"
        color: Theme.muse
    }

    Column {
        id: words

        anchors { fill: parent; margins: Theme.inset; leftMargin: 44 }
        spacing: Theme.tight

        Caption {
            width: parent.width
            text: `${root.isUrgent ? "An urgent thought" : "A thought"} from ${Words.origin(root.source)}`
            color: Theme.muse
            font.weight: Font.DemiBold
        }

        Paragraph {
            text: root.text
            lineHeight: 1.15
        }
    }
}
