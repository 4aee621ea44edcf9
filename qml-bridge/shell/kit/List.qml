import QtQuick

// A list that may be long. Give its delegates `width: ListView.view.rowWidth`.
ListView {
    id: root

    property int sidePadding: Theme.gap
    readonly property real rowWidth: width - sidePadding * 2
    readonly property alias aid: aid

    leftMargin: sidePadding
    rightMargin: sidePadding
    bottomMargin: Theme.gap
    currentIndex: -1
    keyNavigationEnabled: false
    boundsBehavior: Flickable.StopAtBounds
    pixelAligned: true
    clip: true

    ScrollAid {
        id: aid

        view: root
    }
}
