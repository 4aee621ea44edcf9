pragma ComponentBehavior: Bound

import QtQuick
import "../kit"
import "../state"

// The draft's attachments, above the composer.
List {
    id: root

    // The user dropped an attachment, and with it the control that had the focus.
    signal removed

    implicitHeight: contentHeight
    sidePadding: Theme.inset
    bottomMargin: 0
    spacing: Theme.tight
    model: Draft.attachments.all.length
    delegate: AttachmentCard {
        required property int index

        width: root.rowWidth
        attachment: Draft.attachments.all[index] ?? ({})
        onRemoveAsked: {
            root.removed();
            Draft.attachments.remove(index);
        }
    }
    // Show the newest.
    onCountChanged: Qt.callLater(positionViewAtEnd)
}
