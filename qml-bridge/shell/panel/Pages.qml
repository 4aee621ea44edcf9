pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../conversation"
import "../kit"
import "../state"

// The panel's pages, and the tabs that switch between them.
FocusScope {
    id: root

    readonly property bool hasTabsBelow: Shell.isPhone && width < Theme.narrow
    // A phone has no room for the tabs while the on-screen keyboard is open.
    readonly property bool hasTabs: !Shell.isGuest && !(hasTabsBelow && height < 520)

    readonly property Component shown: {
        if (Shell.mustHide)
            return locked;
        if (Shell.page !== "conversation")
            return Bridge.online ? ({ today: today, body: body, memory: memory })[Shell.page] : offline;
        return Shell.isInHistory && Bridge.online ? history : conversation;
    }

    focus: true
    Keys.onPressed: event => {
        const page = event.modifiers === Qt.ControlModifier && Shell.pages[event.key - Qt.Key_1];
        if (page)
            Shell.open(page, null);
    }

    Tabs {
        id: tabs

        y: root.hasTabsBelow ? parent.height - height : 0
        width: root.hasTabsBelow ? parent.width : 72
        height: root.hasTabsBelow ? Theme.band : parent.height
        visible: root.hasTabs
        isRow: root.hasTabsBelow
    }

    Loader {
        anchors.fill: parent
        anchors.leftMargin: root.hasTabs && !root.hasTabsBelow ? tabs.width : 0
        anchors.bottomMargin: root.hasTabs && root.hasTabsBelow ? tabs.height : 0
        focus: true
        sourceComponent: root.shown
        onLoaded: forceActiveFocus()
    }

    // Any key stops the speech. This listens on the focused item, because a key that it handles goes no further.
    Connections {
        function onPressed(): void {
            Voice.silence();
        }

        target: Voice.stage === "speaking" ? tabs.Window.activeFocusItem?.Keys ?? null : null
    }

    readonly property Component conversation: Conversation {
        onHistoryAsked: Shell.isInHistory = true
    }

    readonly property Component history: History {
        onWentBack: Shell.isInHistory = false
    }

    readonly property Component today: TodayPage {}
    readonly property Component body: BodyPage {}
    readonly property Component memory: MemoryPage {}

    readonly property Component offline: Page {
        title: Words.sentence(Shell.page)

        TroubleScreen {
            anchors.fill: parent
        }
    }

    readonly property Component locked: Page {
        Placard {
            anchors.fill: parent
            icon: "lock"
            title: "Kept private"
            text: "All this is hidden while the screen is locked or you are away."

            // Offer to start the service if it is offline, because it is the service that detects an
            // unlock.
            TroubleLine {
                width: parent.width
                visible: Vitals.isAlone
            }
        }
    }
}
