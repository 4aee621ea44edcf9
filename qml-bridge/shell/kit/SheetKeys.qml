import QtQuick
import "../state"

// The keys that work in every sheet: Escape closes it, and the arrow keys move the focus.
FocusScope {
    // Moves the focus along its chain. With `skipsRow`, it passes the controls beside the focused one.
    function move(isForward: bool, skipsRow: bool): void {
        const from = Window.activeFocusItem;
        let to = from.nextItemInFocusChain(isForward);
        while (skipsRow && to !== from && to instanceof Pressable && from instanceof Pressable && from.contains(Qt.point(0, to.mapToItem(from, 0, to.height / 2).y)))
            to = to.nextItemInFocusChain(isForward);
        to.forceActiveFocus(Qt.TabFocusReason);
    }

    Keys.onPressed: event => {
        event.accepted = true;
        if (event.key === Qt.Key_Escape)
            Shell.close();
        else if (event.key === Qt.Key_Up || event.key === Qt.Key_Down)
            move(event.key === Qt.Key_Down, Window.activeFocusItem.activeFocusOnTab);
        else if ((event.key === Qt.Key_Left || event.key === Qt.Key_Right) && Window.activeFocusItem instanceof Pressable)
            move(event.key === Qt.Key_Right, false);
        else
            event.accepted = false;
    }
}
