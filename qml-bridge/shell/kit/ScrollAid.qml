import QtQuick

// A scroll indicator for `view`. It also scrolls by keyboard, and keeps the focused item visible.
Rectangle {
    id: root

    required property Flickable view
    readonly property Item focused: Window.activeFocusItem

    // The user scrolled with the keyboard or by moving the focus. The view does not signal that as movement.
    signal scrolled

    function scrollBy(distance: real): void {
        const top = view.originY - view.topMargin;
        const bottom = view.originY + view.contentHeight + view.bottomMargin - view.height;
        view.contentY = Math.max(top, Math.min(bottom, view.contentY + distance));
        scrolled();
    }

    // Handles Page Up and Page Down.
    function page(event: KeyEvent): void {
        event.accepted = event.key === Qt.Key_PageUp || event.key === Qt.Key_PageDown;
        if (event.accepted)
            scrollBy(view.height * (event.key === Qt.Key_PageUp ? -0.85 : 0.85));
    }

    function holds(item: Item): bool {
        return item !== null && (item === view.contentItem || holds(item.parent));
    }

    parent: view
    x: view.width - width - 1
    y: Math.max(0, Math.min(1, view.visibleArea.yPosition / (1 - view.visibleArea.heightRatio) || 0)) * (view.height - height)
    width: 3
    height: Math.max(Theme.wide, view.height * view.visibleArea.heightRatio)
    radius: width / 2
    visible: view.visibleArea.heightRatio < 0.99
    color: Qt.alpha(Theme.ink, view.moving ? 0.4 : 0.16)
    onFocusedChanged: {
        if (!holds(focused) || !focused.activeFocusOnTab)
            return;
        const top = focused.mapToItem(view, 0, 0).y - Theme.gap;
        const overhang = top + focused.height + Theme.padding - view.height;
        if (top < 0 || overhang > 0)
            scrollBy(top < 0 ? top : Math.min(top, overhang));
    }

    Rectangle {
        parent: root.view
        width: root.view.width
        height: 1
        visible: !root.view.atYBeginning
        color: Theme.line
    }
}
