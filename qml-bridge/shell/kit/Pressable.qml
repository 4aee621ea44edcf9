pragma ComponentBehavior: Bound

import QtQuick
import "../state"

// The base of every control that can be pressed: by mouse, by touch, or by Enter or Space while it has the
// focus.
Item {
    id: root

    // What a screen reader says.
    property string name
    // The tooltip, which shows on hover or focus.
    property string hint
    property color fill: "transparent"
    property color ink: Theme.ink
    property color edge: "transparent"
    property color ring: Theme.accent
    property real radius: Theme.smallRadius
    // The inset of the visible shape from the edge of the touch area.
    property real margin: 0
    // If false, it is only a container for other controls.
    property bool canPress: true
    readonly property bool isHovered: mouse.containsMouse && !Shell.isTouch

    signal clicked
    // A right click, a long press, or the menu key.
    signal menuAsked

    implicitWidth: Theme.target
    implicitHeight: Theme.target
    activeFocusOnTab: canPress
    opacity: enabled ? 1 : 0.4
    Accessible.role: canPress ? Accessible.Button : Accessible.ListItem
    Accessible.name: name
    Accessible.onPressAction: clicked()
    Keys.onMenuPressed: menuAsked()
    Keys.onPressed: event => {
        event.accepted = [Qt.Key_Return, Qt.Key_Enter, Qt.Key_Space].includes(event.key);
        if (event.accepted && !event.isAutoRepeat)
            clicked();
    }

    Rectangle {
        anchors { fill: parent; margins: root.margin }
        radius: root.radius
        color: root.fill
        border { color: root.edge; width: root.edge.a > 0 ? 1 : 0 }

        Rectangle {
            anchors.fill: parent
            radius: root.radius
            color: root.ink
            opacity: mouse.pressed ? 0.12 : mouse.containsMouse ? 0.06 : 0

            Behavior on opacity { NumberAnimation { duration: Theme.quick } }
        }

        Rectangle {
            anchors { fill: parent; margins: root.fill === root.ring ? -3 : 0 }
            visible: root.activeFocus
            radius: root.radius - anchors.margins
            color: "transparent"
            border { color: root.ring; width: 2 }
        }
    }

    Loader {
        active: root.hint !== "" && (root.isHovered || root.activeFocus) && !(mouse.pressed || Shell.isTouch || Shell.isAsking || Shell.isLocked)
        sourceComponent: Hint { owner: root; text: root.hint }
    }

    MouseArea {
        id: mouse

        anchors.fill: parent
        visible: root.canPress
        // On a touch screen, the last place that was touched would stay highlighted.
        hoverEnabled: !Shell.isTouch
        acceptedButtons: Qt.LeftButton | Qt.RightButton
        cursorShape: Qt.PointingHandCursor
        onClicked: event => event.button === Qt.RightButton ? root.menuAsked() : root.clicked()
        onPressAndHold: root.menuAsked()
    }
}
