import QtQuick
import QtQuick.Layouts
import "../state"

// A page of a sheet: a header, with the page's children below it.
FocusScope {
    id: root

    property string title
    property string subtitle
    // Whether it was opened from another page. If so, Escape and a back button return there.
    property bool canGoBack: false
    // Scrolls the page's view on Page Up and Page Down.
    property ScrollAid aid: null
    property alias leading: front.data
    property alias actions: back.data
    default property alias content: body.data

    signal wentBack

    focus: true
    Keys.onPressed: event => {
        if (event.key === Qt.Key_Escape && canGoBack) {
            event.accepted = true;
            wentBack();
        } else {
            aid?.page(event);
        }
    }

    RowLayout {
        id: header

        anchors { left: parent.left; right: parent.right; leftMargin: root.canGoBack ? Theme.gap : Theme.padding + Theme.tight; rightMargin: Theme.gap }
        height: root.height < Theme.low ? Theme.target : Theme.band
        z: 1
        spacing: 0

        Button {
            Layout.rightMargin: Theme.tight
            visible: root.canGoBack
            icon: "back"
            name: "Back"
            onClicked: root.wentBack()
        }

        Row {
            id: front
        }

        Column {
            Layout.fillWidth: true
            Layout.preferredWidth: 0

            Label {
                width: parent.width
                text: root.title
                font.pixelSize: Theme.title
                font.weight: Font.DemiBold
            }

            Caption {
                width: parent.width
                visible: text !== ""
                text: root.subtitle
            }
        }

        RowLayout {
            id: back

            Layout.fillWidth: false
            spacing: 0
        }

        Button {
            visible: OnScreenKeyboard.isWanted
            icon: "keyboard"
            name: "Hide the keyboard"
            onClicked: OnScreenKeyboard.field.focus = false
        }

        Button {
            icon: "close"
            name: "Close"
            shortcut: "Esc"
            onClicked: Shell.close()
        }
    }

    Item {
        id: body

        anchors { fill: parent; topMargin: header.height }
    }

    Choice {
        anchors { top: header.bottom; left: parent.left; right: parent.right; margins: Theme.inset; topMargin: 0 }
        visible: Shell.complaint !== "" && !Shell.mustHide
        icon: "alert"
        iconColor: Theme.danger
        title: Words.sentence(Shell.complaint)
        titleLines: 5
        fill: Theme.card
        edge: Theme.danger
        mark: "close"
        onClicked: Shell.complain("")
    }
}
