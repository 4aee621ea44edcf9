import QtQuick

// Holds a table or a code block. One that is too wide scrolls sideways, by touch, its bar, or Left and Right.
Flickable {
    id: root

    required property Selectable text
    // The colour of the bar while this has the focus.
    required property color accent
    readonly property real overflow: Math.max(0, contentWidth - width)

    function scrollTo(target: real): void {
        contentX = Math.max(0, Math.min(overflow, target));
    }

    implicitHeight: text.height + (overflow > 0 ? bar.height : 0)
    contentWidth: Math.floor(text.contentWidth)
    flickableDirection: Flickable.HorizontalFlick
    boundsBehavior: Flickable.StopAtBounds
    interactive: overflow > 0
    activeFocusOnTab: overflow > 0 || activeFocus
    pixelAligned: true
    clip: true
    Keys.onLeftPressed: scrollTo(contentX - width / 2)
    Keys.onRightPressed: scrollTo(contentX + width / 2)

    MouseArea {
        id: bar

        // Where the thumb was grabbed, from its left end.
        property real grip: 0

        parent: root
        y: root.height - height
        width: root.width
        height: 16
        visible: root.overflow > 0
        preventStealing: true
        Accessible.role: Accessible.ScrollBar
        Accessible.name: "Scroll sideways"
        onPressed: event => {
            grip = event.x >= thumb.x && event.x <= thumb.x + thumb.width ? event.x - thumb.x : thumb.width / 2;
            positionChanged(event);
        }
        onPositionChanged: event => root.scrollTo((event.x - grip) * root.contentWidth / width)

        Rectangle {
            id: thumb

            x: root.visibleArea.xPosition * bar.width
            y: 6
            width: root.visibleArea.widthRatio * bar.width
            height: 5
            radius: height / 2
            color: root.activeFocus ? root.accent : Qt.alpha(root.text.color, bar.pressed ? 0.5 : 0.28)
        }
    }
}
