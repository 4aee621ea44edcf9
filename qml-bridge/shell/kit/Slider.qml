import QtQuick

// Chooses a number from 0 to 1 by dragging, the wheel, Left, Right, Home or End. It only shows `value`: change the state
// that it is bound to in `onMoved`.
Item {
    id: root

    // What a screen reader says.
    property string name
    property real value: 0
    property real stepSize: 0.05
    property color color: Theme.accent
    // During a drag the handle follows the pointer, because `value` may lag.
    readonly property real position: mouse.pressed ? mouse.share : Math.max(0, Math.min(1, value || 0))

    signal moved(value: real)

    function moveTo(target: real): void {
        moved(Math.max(0, Math.min(1, target)));
    }

    implicitWidth: 160
    implicitHeight: Theme.target
    activeFocusOnTab: true
    opacity: enabled ? 1 : 0.4
    Accessible.role: Accessible.Slider
    Accessible.name: name
    Accessible.onIncreaseAction: moveTo(value + stepSize)
    Accessible.onDecreaseAction: moveTo(value - stepSize)
    Keys.onPressed: event => {
        const step = ({ [Qt.Key_Left]: -stepSize, [Qt.Key_Right]: stepSize, [Qt.Key_Home]: -Infinity, [Qt.Key_End]: Infinity })[event.key];
        event.accepted = step !== undefined;
        if (event.accepted)
            moveTo(value + step);
    }

    Rectangle {
        anchors.verticalCenter: parent.verticalCenter
        width: parent.width
        height: 6
        radius: height / 2
        color: Qt.alpha(Theme.ink, 0.14)

        Rectangle {
            width: handle.x + handle.radius
            height: parent.height
            radius: parent.radius
            color: root.color
        }
    }

    Rectangle {
        id: handle

        x: Math.round(root.position * (root.width - width))
        anchors.verticalCenter: parent.verticalCenter
        width: 18
        height: width
        radius: width / 2
        color: root.color

        Rectangle {
            anchors { fill: parent; margins: -5 }
            visible: root.activeFocus || mouse.pressed
            radius: width / 2
            color: Qt.alpha(root.color, 0.2)
            border { color: Theme.accent; width: root.activeFocus ? 2 : 0 }
        }
    }

    MouseArea {
        id: mouse

        property real share: 0

        function follow(event: MouseEvent): void {
            share = Math.max(0, Math.min(1, (event.x - handle.radius) / (width - handle.width)));
            root.moved(share);
        }

        anchors.fill: parent
        preventStealing: true
        cursorShape: Qt.PointingHandCursor
        onPressed: event => follow(event)
        onPositionChanged: event => follow(event)
        onWheel: event => root.moveTo(root.value + root.stepSize * event.angleDelta.y / 120)
    }
}
