import QtQuick

// A page whose children form a column that scrolls. Give them `width: parent.width`.
Page {
    property alias sidePadding: scroller.sidePadding
    property alias hasRows: scroller.visible
    default property alias rows: scroller.content

    implicitHeight: Theme.band + scroller.contentHeight + Theme.gap
    aid: scroller.aid

    Scroller {
        id: scroller

        anchors { fill: parent; bottomMargin: Theme.gap }
    }
}
