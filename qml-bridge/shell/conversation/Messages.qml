pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// The transcript. It follows new text unless the person has scrolled up, and near its top it loads more.
List {
    id: root

    property bool isFollowing: true
    // The entry that a search led to. It stays in the middle until the person moves the view,
    // since the rows around it may be made only later.
    property string found
    property bool isOnFound: false
    // The row that was just opened or closed, or -1.
    property int unfolded: -1

    function followEnd(): void {
        isFollowing = true;
        letGo();
        follow();
    }

    function letGo(): void {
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

    // Pages back until the sought entry is there.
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
            root.letGo();
            root.unfolded = index;
        }
        onHeightChanged: root.unfolded === index && Qt.callLater(root.showUnfolded)
    }
    onMovementStarted: {
        isFollowing = false;
        letGo();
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
            // A view at its very top would stay there, and so lose the reader's place.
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
            root.letGo();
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
