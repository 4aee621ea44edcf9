import QtQuick

// A column that scrolls. Give its children `width: parent.width`.
Flickable {
    id: root

    default property alias content: column.data
    property alias spacing: column.spacing
    property int bottomPadding: Theme.padding
    property int sidePadding: Theme.gap
    readonly property alias aid: aid

    contentHeight: Math.ceil(column.implicitHeight) + bottomPadding
    boundsBehavior: Flickable.StopAtBounds
    pixelAligned: true
    clip: true

    Column {
        id: column

        x: root.sidePadding
        width: root.width - root.sidePadding * 2
    }

    ScrollAid {
        id: aid

        view: root
    }
}
