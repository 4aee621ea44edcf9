import QtQuick
import QtQuick.Layouts

// A tool call, and how it came out.
Rectangle {
    id: root

    property string tool
    property string detail
    property string status
    property string outcome

    implicitHeight: grid.implicitHeight + Theme.gap * 2
    radius: Theme.radius - 4
    color: Theme.raised

    GridLayout {
        id: grid

        anchors { fill: parent; margins: Theme.gap; leftMargin: 12; rightMargin: 12 }
        columns: 3
        columnSpacing: Theme.gap
        rowSpacing: 2

        Label {
            text: root.status === "running" ? "…" : root.status === "done" ? "✓" : "✗"
            color: root.status === "error" ? Theme.danger : Theme.accent
            font.pixelSize: Theme.small
        }

        Label {
            Layout.maximumWidth: root.width / 3
            text: root.tool
            elide: Text.ElideRight
            font.pixelSize: Theme.small
            font.weight: Font.DemiBold
        }

        Label {
            Layout.fillWidth: true
            text: root.detail
            elide: Text.ElideRight
            color: Theme.faint
            font.pixelSize: Theme.small
        }

        Label {
            Layout.row: 1
            Layout.column: 1
            Layout.columnSpan: 2
            Layout.fillWidth: true
            visible: root.outcome !== "" && root.outcome !== "done"
            text: root.outcome
            wrapMode: Text.Wrap
            maximumLineCount: root.status === "error" ? 3 : 1
            elide: Text.ElideRight
            color: root.status === "error" ? Theme.danger : Theme.faint
            font.pixelSize: Theme.small
        }
    }
}
