pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../../Souveraine"
import "../kit"
import "../state"

// A message or a reply, with its buttons. They show under the newest reply, and otherwise on hover, on focus
// or after a tap.
Item {
    id: root

    required property int row
    required property string text
    required property bool isReply
    required property TextColumn column
    property bool isNewest: false
    default property alias content: body.data

    readonly property bool hasFocusWithin: holds(Window.activeFocusItem)
    readonly property bool hasActions: isNewest || hasFocusWithin || (hover.hovered && !Shell.isTouch)

    function holds(item: Item): bool {
        return item !== null && (item === root || holds(item.parent));
    }

    // With a mouse the buttons have their room at all times, so that nothing moves under the pointer.
    implicitHeight: body.height + (hasActions || !Shell.isTouch ? Theme.smallTarget - (isNewest ? 0 : Theme.gap) : Theme.tight)
    activeFocusOnTab: true
    Accessible.role: Accessible.ListItem
    Accessible.description: text.slice(0, 4000)
    Keys.onPressed: event => {
        event.accepted = activeFocus && event.matches(StandardKey.Copy);
        if (event.accepted)
            Quickshell.clipboardText = text;
    }

    Rectangle {
        anchors { fill: body; margins: -2 }
        visible: root.activeFocus
        radius: Theme.smallRadius
        color: "transparent"
        border { color: Theme.accent; width: 2 }
    }

    Item {
        id: body

        width: parent.width
        height: childrenRect.height
    }

    Loader {
        x: root.isReply ? 0 : root.width - width
        y: body.height
        active: root.hasActions
        sourceComponent: Actions {
            row: root.row
            text: root.text
            isReply: root.isReply
        }
    }

    HoverHandler {
        id: hover

        margin: Theme.gap
    }
}
