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
    // Whether the view is held at the search hit, or at `Reading.place`. That lasts until the user scrolls,
    // because rows get their final height only once they are rendered.
    property bool isOnHit: false
    property bool isOnPlace: false
    // The row that was just opened or closed, or -1.
    property int unfolded: -1

    // The user has scrolled.
    signal scrolled

    function followEnd(): void {
        isFollowing = true;
        releaseRow();
        follow();
    }

    function releaseRow(): void {
        isOnHit = false;
        isOnPlace = false;
        unfolded = -1;
    }

    function follow(): void {
        if (isFollowing && !moving)
            positionViewAtEnd();
        else if (isOnHit)
            showHit();
        else if (isOnPlace)
            showRow(Agent.transcript.rowOf(Reading.place.entry) + Reading.place.skip, Reading.place.offset);
    }

    // Returns a row's item, and scrolls only if it has none. Scrolling away and back would create the rows beside it
    // anew, and their rendering would call `follow` again, for ever.
    function reach(row: int): Item {
        forceLayout();
        if (!itemAtIndex(row))
            positionViewAtIndex(row, ListView.Beginning);
        return itemAtIndex(row);
    }

    // Puts the top of the view `offset` pixels into a row.
    function showRow(row: int, offset: real): void {
        const item = reach(row);
        if (item)
            contentY = Math.max(originY, Math.min(item.y + Math.min(offset, item.height), originY + contentHeight - height));
    }

    function showHit(): void {
        const row = Agent.transcript.rowOf(Reading.hit);
        const message = reach(row) as Message;
        if (message?.height > height)
            showRow(row, Math.max(0, (message.column?.firstMark() ?? 0) - height / 3));
        else
            positionViewAtIndex(row, ListView.Center);
    }

    function savePlace(): void {
        if (isOnPlace)
            return;
        const top = isFollowing ? -1 : Math.max(indexAt(width / 2, contentY + spacing), indexAt(width / 2, contentY));
        let row = top;
        while (row > 0 && Agent.transcript.get(row).entry === "")
            row--;
        Reading.place = top < 0 ? null : { entry: Agent.transcript.get(row).entry, skip: top - row, offset: contentY - itemAtIndex(top).y };
    }

    // Returns to the reader's place if it is among the rows, and otherwise to the end.
    function resume(): void {
        releaseRow();
        isOnPlace = Reading.place !== null && Agent.transcript.rowOf(Reading.place.entry) >= 0;
        isFollowing = !isOnPlace;
        follow();
        Qt.callLater(seek);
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

    // Loads earlier pages until the search hit is among the rows, and then scrolls to it.
    function seek(): void {
        if (!Reading.isSeeking || Agent.transcript.conversation !== Agent.conversation)
            return;
        const row = Agent.transcript.rowOf(Reading.hit);
        if (row < 0 && Agent.transcript.hasEarlier) {
            Agent.loadEarlier();
            return;
        }
        Reading.isSeeking = false;
        if (row >= 0) {
            releaseRow();
            isFollowing = false;
            isOnHit = true;
            follow();
        }
    }

    model: Agent.transcript
    sidePadding: Theme.padding
    bottomMargin: 0
    spacing: Theme.gap
    delegate: Message {
        width: root.rowWidth
        // Text that moved on would be hard to select.
        onSelecting: root.isFollowing = root.isFollowing && !Agent.busy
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
    onMovementEnded: scrolled()
    aid.onScrolled: scrolled()
    onScrolled: {
        isFollowing = atYEnd;
        releaseRow();
    }
    onIsFollowingChanged: Qt.callLater(savePlace)
    onContentYChanged: {
        Qt.callLater(loadIfNearTop);
        Qt.callLater(savePlace);
    }
    onContentHeightChanged: Qt.callLater(follow)
    onHeightChanged: Qt.callLater(follow)
    Component.onCompleted: resume()

    Connections {
        function onRestored(): void {
            root.resume();
        }

        function onExtended(added: int): void {
            // A view that is at the very top stays there when rows are inserted, so restore the reader's
            // place.
            if (root.atYBeginning && !root.isFollowing && !root.isOnPlace)
                root.positionViewAtIndex(added, ListView.Beginning);
            Qt.callLater(root.seek);
            Qt.callLater(root.loadIfNearTop);
        }

        target: Agent.transcript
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
