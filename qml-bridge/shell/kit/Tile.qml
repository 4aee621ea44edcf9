import QtQuick
import QtQuick.Layouts

// A row of a list: an icon, a title over a subtitle, and its children at the right.
Pressable {
    id: root

    property string icon
    property color iconColor: Theme.faint
    property string title
    property string subtitle
    property int titleLines: 1
    property int subtitleLines: 1
    property alias leading: front.data
    default property alias trailing: back.data

    name: title
    radius: Theme.radius
    implicitHeight: Math.max(Theme.target + Theme.tight, words.implicitHeight + Theme.padding)

    RowLayout {
        anchors { fill: parent; leftMargin: Theme.inset; rightMargin: Theme.tight }
        spacing: Theme.inset

        Row {
            id: front

            visible: root.icon !== "" || children.length > 1

            Icon {
                visible: root.icon !== ""
                name: root.icon
                color: root.iconColor
            }
        }

        Column {
            id: words

            Layout.fillWidth: true
            Layout.preferredWidth: 0
            spacing: 2

            Label {
                width: parent.width
                text: root.title
                wrapMode: root.titleLines > 1 ? Text.Wrap : Text.NoWrap
                maximumLineCount: root.titleLines
            }

            Caption {
                width: parent.width
                visible: text !== ""
                text: root.subtitle
                wrapMode: root.subtitleLines > 1 ? Text.Wrap : Text.NoWrap
                maximumLineCount: root.subtitleLines
            }
        }

        RowLayout {
            id: back

            Layout.fillWidth: false
            spacing: Theme.tight
        }
    }
}
