import QtQuick

// A centred message for a page that has nothing else to show. Its children, such as a retry button, go below.
Flickable {
    id: root

    property string icon
    // An agent's glyphs. If set, they replace the icon.
    property string glyphs
    property string title
    property string text
    default property alias content: more.data

    contentHeight: Math.max(height, column.height + Theme.padding)
    boundsBehavior: Flickable.StopAtBounds
    clip: true

    Column {
        id: column

        x: Math.round((root.width - width) / 2)
        y: Math.round((root.contentHeight - height) / 2)
        width: Math.min(root.width - Theme.wide * 2, root.height < Theme.low ? 560 : 320)
        spacing: Theme.gap

        Rectangle {
            anchors.horizontalCenter: parent.horizontalCenter
            visible: root.height >= Theme.low
            width: 80
            height: 80
            radius: Theme.largeRadius
            color: Theme.card

            Icon {
                anchors.centerIn: parent
                visible: root.glyphs === ""
                name: root.icon
                size: 36
                weight: 1.4
                color: Theme.accent
            }

            Sigil {
                anchors.centerIn: parent
                visible: root.glyphs !== ""
                glyphs: root.glyphs
                size: 20
            }
        }

        Paragraph {
            topPadding: Theme.gap
            text: root.title
            horizontalAlignment: Text.AlignHCenter
            font.pixelSize: Theme.headline
            font.weight: Font.DemiBold
        }

        Paragraph {
            bottomPadding: Theme.gap
            text: root.text
            horizontalAlignment: Text.AlignHCenter
            lineHeight: 1.2
            color: Theme.faint
        }

        Column {
            id: more

            width: parent.width
            spacing: Theme.gap
        }
    }
}
