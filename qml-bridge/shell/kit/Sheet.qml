import QtQuick
import Quickshell
import Quickshell.Wayland
import "../state"

// A window that slides in. It is a card at its anchors, or on a phone covers everything but the bar. It stays
// out of other windows' exclusive zones, and so makes room for an on-screen keyboard.
PanelWindow {
    id: root

    required property string name
    // The progress of the slide, from 0 (hidden) to 1 (fully shown). `SheetLoader` sets it.
    property real reveal: 0
    // How much of the window's width the card and its margins take, at the right. The rest takes no input.
    property real usedWidth: width
    // Whether the user works in apps while it is open.
    property alias isBesideApps: claim.isBesideApps
    property alias isOnPopup: claim.isOnPopup
    default property alias content: body.data

    screen: Shell.screen
    visible: !remap.running
    exclusiveZone: 0
    color: "transparent"
    mask: Region { x: root.width - root.usedWidth; width: root.usedWidth; height: root.height }
    // Above a fullscreen app, but never above a consent request.
    WlrLayershell.layer: Shell.isAsking || Shell.isPhone ? WlrLayer.Top : WlrLayer.Overlay
    WlrLayershell.keyboardFocus: !Shell.isAsking && (Shell.isPhone || claim.isExclusive) ? WlrKeyboardFocus.Exclusive : WlrKeyboardFocus.OnDemand
    WlrLayershell.namespace: `souveraine-${name}`
    onClosed: Shell.close()

    Remap { id: remap; isRaised: !Shell.isAsking && !Shell.isPhone }

    KeyboardClaim {
        id: claim

        hasKeyboard: card.Window.active
        hasPointer: hover.hovered
    }

    Rectangle {
        id: card

        readonly property int margin: Shell.isPhone ? 0 : Theme.gap

        x: root.width - root.usedWidth + margin
        y: margin + pull.distance + Math.round((1 - root.reveal) * (Shell.isPhone ? height / 3 : Theme.padding))
        width: root.usedWidth - margin * 2
        // On a phone, the rounded lower corners extend below the screen.
        height: parent.height - margin * 2 + (Shell.isPhone ? radius : 0)
        radius: Theme.largeRadius
        opacity: root.reveal
        color: Theme.panel
        border.color: Theme.edge

        HoverHandler {
            id: hover
        }

        Item {
            width: parent.width
            height: Theme.band
            visible: Shell.isPhone

            Rectangle {
                anchors.horizontalCenter: parent.horizontalCenter
                y: Theme.tight + 1
                width: 32
                height: Theme.tight
                radius: height / 2
                color: Qt.alpha(Theme.ink, 0.25)
            }

            DragHandler {
                id: pull

                property real distance: 0

                target: null
                xAxis.enabled: false
                onActiveTranslationChanged: distance = active ? Math.max(0, activeTranslation.y) : distance
                onActiveChanged: {
                    if (!active && distance > Theme.target * 2)
                        Shell.close();
                    else
                        distance = 0;
                }
            }
        }

        SheetKeys {
            id: body

            anchors { fill: parent; topMargin: Shell.isPhone ? Theme.tight : 0; bottomMargin: Shell.isPhone ? card.radius : 0 }
            focus: true
        }
    }
}
