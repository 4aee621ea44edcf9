pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"

// The pictures of a transcript row. Each has its size before it is loaded, so that the rows do not shift.
Flow {
    id: root

    // The row's `pictures` role.
    property string pictures
    readonly property var all: JSON.parse(pictures || "[]")
    readonly property int longestSide: all.length > 1 ? 132 : 220

    visible: all.length > 0
    spacing: Theme.tight

    Repeater {
        model: root.all

        Rectangle {
            id: frame

            required property var modelData
            readonly property real zoom: Math.min(1, root.longestSide / Math.max(modelData.width, modelData.height))

            width: Math.max(Theme.finger, Math.round(modelData.width * zoom) || 0) + 2
            height: Math.max(Theme.finger, Math.round(modelData.height * zoom) || 0) + 2
            color: Theme.well
            border.color: Theme.edge
            Accessible.role: Accessible.Graphic
            Accessible.name: picture.error === "" ? "Picture" : `This picture cannot be shown: ${picture.error}`

            Picture {
                id: picture

                anchors { fill: parent; margins: 1 }
                sourceSize { width: root.longestSide * 2; height: root.longestSide * 2 }
                sha256: frame.modelData.sha256
            }

            Icon {
                anchors.centerIn: parent
                visible: picture.error !== ""
                name: "alert"
                color: Theme.faint
            }
        }
    }
}
