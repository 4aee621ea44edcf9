pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../../Souveraine"
import "../state"

// Shows the oldest consent request above all other windows, unless the screen is locked. Without
// layer-shell it can only ask for an ordinary window.
Scope {
    id: root

    // The last answer that failed: the request's `id`, and the `reason`.
    property var failure: ({})

    function answer(id: string, choice: string): void {
        Consent.answer(id, choice, reason => failure = { id: id, reason: reason });
    }

    component Card: ConsentCard {
        request: Consent.requests[0] ?? ({})
        others: Consent.requests.length - 1
        failure: root.failure.id === requestId ? root.failure.reason : ""
        onAnswered: choice => root.answer(requestId, choice)
    }

    LazyLoader {
        active: Shell.isAsking && Protocols.isKnown && Protocols.hasLayerShell

        PanelWindow {
            anchors { top: true; bottom: true; left: true; right: true }
            exclusionMode: ExclusionMode.Ignore
            color: "#a6000000"
            WlrLayershell.layer: WlrLayer.Overlay
            WlrLayershell.namespace: "souveraine-consent"
            WlrLayershell.keyboardFocus: WlrKeyboardFocus.Exclusive

            Card {
                x: Math.round((parent.width - width) / 2)
                y: Shell.isPhone ? parent.height - height - 8 : Math.round((parent.height - height) / 2)
                width: Math.min(parent.width - 16, parent.height < 500 ? 620 : 460)
                room: Math.min(parent.height - 16, 640)
            }
        }
    }

    LazyLoader {
        active: Shell.isAsking && !Protocols.hasLayerShell

        FloatingWindow {
            id: window

            title: "Consent"
            implicitWidth: 476
            implicitHeight: 420
            minimumSize: Qt.size(320, 300)
            color: card.color
            // Closing refuses, as Escape does. The window comes back for the next request.
            onClosed: root.answer(card.requestId, "no")

            Card {
                id: card

                anchors { fill: parent; margins: 8 }
                room: parent.height - 16
                isInFront: Window.active
                onRequestIdChanged: window.visible = window.visible || requestId !== ""
            }
        }
    }
}
