import QtQuick

// A column that scrolls. Give its children `width: parent.width`.
Flickable {
    id: root

    default property alias content: column.data
    property int sidePadding: Theme.gap
    readonly property alias aid: aid

    contentHeight: column.implicitHeight + Theme.padding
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
