import QtQuick
import "../kit"

// The heading of a list, with why it cannot be read or a `note` that it is empty.
Column {
    id: root

    property string title
    property string error
    property string note

    width: parent?.width ?? 0

    Heading {
        text: root.title
    }

    Fault {
        cause: root.error
        note: root.note
    }
}
