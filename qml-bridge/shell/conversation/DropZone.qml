import QtQuick
import "../kit"
import "../state"

// Attaches the files that are dropped on it.
DropArea {
    id: root

    onEntered: drag => drag.accepted = drag.hasUrls
    onDropped: drop => {
        // Accept it as a copy. After a move, the file manager would delete the file.
        drop.accept(Qt.CopyAction);
        Draft.drop(drop.urls);
    }

    Rectangle {
        anchors { fill: parent; margins: Theme.gap }
        visible: root.containsDrag
        radius: Theme.radius
        color: Theme.panel
        border { color: Theme.accent; width: 2 }

        Placard {
            anchors.fill: parent
            icon: "file"
            title: "Drop to attach"
        }
    }
}
