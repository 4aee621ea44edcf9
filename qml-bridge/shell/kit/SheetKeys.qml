import QtQuick
import "../state"

// The keys that work in every sheet: Escape closes it, and Up and Down move the focus.
FocusScope {
    // A key press that neither a child nor this has handled.
    signal keyPressed(event: KeyEvent)

    Keys.onPressed: event => {
        event.accepted = true;
        if (event.key === Qt.Key_Escape)
            Shell.close();
        else if (event.key === Qt.Key_Up || event.key === Qt.Key_Down)
            Window.activeFocusItem.nextItemInFocusChain(event.key === Qt.Key_Down).forceActiveFocus(Qt.TabFocusReason);
        else
            event.accepted = false;
        if (!event.accepted)
            keyPressed(event);
    }
}
