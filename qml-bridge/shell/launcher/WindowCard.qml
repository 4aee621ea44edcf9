import QtQuick
import Quickshell.Wayland
import "../desk"
import "../kit"
import "../state"

// One window in the switcher.
Pressable {
    id: root

    required property Toplevel window
    readonly property string app: Apps.appOf(window)
    readonly property string title: Apps.title(window)

    name: [Apps.name(app), title].filter(part => part !== "").join(": ")
    margin: Theme.tight
    radius: Theme.radius
    fill: Theme.card
    Keys.onDeletePressed: event => event.isAutoRepeat || window.close()
    onClicked: {
        Apps.focusWindow(window);
        Shell.close();
    }

    Column {
        anchors { fill: parent; margins: Theme.padding }
        spacing: 2

        AppIcon {
            app: root.app
            size: 48
        }

        Label {
            width: parent.width
            topPadding: Theme.gap
            text: Apps.name(root.app)
            font.weight: Font.DemiBold
        }

        Note {
            text: root.title
            maximumLineCount: 2
        }
    }

    Button {
        anchors { top: parent.top; right: parent.right; margins: Theme.gap }
        activeFocusOnTab: false
        icon: "close"
        name: `Close ${root.name}`
        onClicked: root.window.close()
    }
}
