pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// The transcript. It scrolls with new text unless the user has scrolled up, and loads earlier entries when it
// is near the top.
List {
    id: root

    property bool isFollowing: true
    // The entry that was chosen in a search. It is kept centred until the user scrolls, because the rows
    // around it may be created later and shift it.
    property string found
    property bool isOnFound: false
    // The row that was just opened or closed, or -1.
    property int unfolded: -1

    function followEnd(): void {
        isFollowing = true;
        releaseRow();
        follow();
    }

    function releaseRow(): void {
        isOnFound = false;
        unfolded = -1;
    }

    function follow(): void {
        if (isFollowing && !moving)
            positionViewAtEnd();
        else if (isOnFound)
            positionViewAtIndex(Agent.transcript.rowOf(found), ListView.Center);
    }

    function showUnfolded(): void {
        forceLayout();
        positionViewAtIndex(unfolded, ListView.Contain);
        isFollowing = atYEnd;
    }

    function loadIfNearTop(): void {
        if (contentY - originY < height && (!isFollowing || contentHeight < height))
            Agent.loadEarlier();
    }

    // Loads earlier pages until `Shell.soughtEntry` is among the rows, and then scrolls to it.
    function seek(): void {
        if (Shell.soughtEntry === "" || Agent.transcript.conversation !== Agent.conversation)
            return;
        const row = Agent.transcript.rowOf(Shell.soughtEntry);
        if (row < 0 && Agent.transcript.hasEarlier) {
            Agent.loadEarlier();
            return;
        }
        found = Shell.soughtEntry;
        Shell.soughtEntry = "";
        if (row >= 0) {
            isFollowing = false;
            isOnFound = true;
            follow();
        }
    }

    model: Agent.transcript
    sidePadding: Theme.padding
    bottomMargin: 0
    spacing: Theme.gap
    delegate: Message {
        required property int index

        width: root.rowWidth
        isFound: entry !== "" && entry === root.found
        onUnfolded: {
            root.isFollowing = false;
            root.releaseRow();
            root.unfolded = index;
        }
        onHeightChanged: root.unfolded === index && Qt.callLater(root.showUnfolded)
    }
    onMovementStarted: {
        isFollowing = false;
        releaseRow();
    }
    onMovementEnded: isFollowing = atYEnd
    onContentYChanged: Qt.callLater(loadIfNearTop)
    onContentHeightChanged: Qt.callLater(follow)
    onHeightChanged: Qt.callLater(follow)
    Component.onCompleted: {
        follow();
        Qt.callLater(seek);
    }

    Connections {
        function onRestored(): void {
            root.followEnd();
            Qt.callLater(root.seek);
        }

        function onExtended(added: int): void {
            // A view that is at the very top stays there when rows are inserted, so restore the reader's
            // place.
            if (root.atYBeginning && !root.isFollowing)
                root.positionViewAtIndex(added, ListView.Beginning);
            Qt.callLater(root.seek);
            Qt.callLater(root.loadIfNearTop);
        }

        target: Agent.transcript
    }

    Connections {
        function onScrolled(): void {
            root.isFollowing = root.atYEnd;
            root.releaseRow();
        }

        target: root.aid
    }

    Button {
        anchors { right: parent.right; rightMargin: Theme.padding; bottom: parent.bottom }
        parent: root
        visible: !root.isFollowing && !root.atYEnd
        icon: "down"
        name: "To the end"
        kind: "primary"
        onClicked: root.followEnd()
    }
}
