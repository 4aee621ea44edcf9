import QtQuick
import "../kit"
import "../state"

// The panel's left edge. A drag, or Left and Right, resizes the panel. A double click restores its width.
MouseArea {
    id: root

    // The greatest width that fits on the screen.
    required property real room
    property real grabbedAt: 0

    function widen(by: real): void {
        PanelSize.resize(Math.min(room, Math.min(room, PanelSize.width) + by));
    }

    width: Theme.gap + (Shell.isTouch ? Theme.inset : Theme.tight)
    hoverEnabled: true
    preventStealing: true
    activeFocusOnTab: true
    cursorShape: Qt.SizeHorCursor
    Accessible.role: Accessible.Grip
    Accessible.name: "Resize the panel"
    Keys.onPressed: event => {
        event.accepted = event.key === Qt.Key_Left || event.key === Qt.Key_Right;
        if (!event.accepted)
            return;
        widen(event.key === Qt.Key_Left ? 40 : -40);
        PanelSize.save();
    }
    onPressed: event => grabbedAt = event.x
    onPositionChanged: event => pressed && widen(grabbedAt - event.x)
    onReleased: PanelSize.save()
    onDoubleClicked: PanelSize.resize(PanelSize.usual)

    Rectangle {
        x: Theme.gap - width / 2
        anchors.verticalCenter: parent.verticalCenter
        width: Theme.tight
        height: 48
        radius: width / 2
        visible: root.containsMouse || root.pressed || root.activeFocus || Shell.isTouch
        color: root.pressed || root.activeFocus ? Theme.accent : Theme.faint
    }
}
