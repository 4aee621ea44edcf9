import QtQuick
import "../kit"

// A page of the quick settings: a column that scrolls if the screen is too low for it.
Page {
    // A sentence above the rows, or in their place.
    property alias remark: label.text
    default property alias rows: scroller.content

    implicitHeight: Theme.band + scroller.contentHeight
    canGoBack: true
    aid: scroller.aid

    Scroller {
        id: scroller

        anchors.fill: parent
        sidePadding: Theme.inset

        Label { id: label; width: parent.width; visible: text !== ""; padding: Theme.inset; wrapMode: Text.Wrap; color: Theme.faint }
    }
}
