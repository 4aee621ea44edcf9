pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../kit"
import "../state"

// The workspaces of one screen. Press one to go there, or scroll to go to its neighbour.
Flickable {
    id: root

    required property string screenName
    readonly property var workspaces: Workspaces.onScreen(screenName)
    readonly property int current: workspaces.findIndex(it => it.active)

    implicitWidth: row.width
    implicitHeight: row.height
    contentWidth: row.width
    // If they do not all fit, keep the active one in view.
    contentX: Math.max(0, contentWidth - width) * Math.max(0, current) / Math.max(1, workspaces.length - 1)
    interactive: Shell.isTouch && contentWidth > width
    clip: true

    Row {
        id: row

        Wheel { onTurned: steps => Workspaces.focus(root.workspaces[root.current - steps]?.name ?? "") }

        Repeater {
            model: ScriptModel { values: root.workspaces }

            Button {
                required property var modelData
                required property int index
                // Each screen has an active workspace, but only one has the focus.
                readonly property bool isFocused: modelData?.focused ?? modelData?.active ?? false

                // Some tools put window titles into the names.
                text: Shell.mustHide ? parseInt(modelData?.name) || index + 1 : modelData?.name.replace(/^(.{16}).{2,}/, "$1…") ?? ""
                name: `Workspace ${text}${modelData?.urgent ? ", urgent" : ""}`
                width: Math.max(implicitWidth, Shell.isTouch ? Theme.finger : 0)
                height: Shell.isTouch ? Theme.finger : 26
                margin: Shell.isTouch ? 9 : 1
                padding: modelData?.active ? Theme.padding : Theme.gap + 1
                fill: modelData?.urgent ? Theme.danger : isFocused ? Theme.accent : modelData?.active ? Theme.tonal : "transparent"
                ink: modelData?.urgent ? Theme.ground : isFocused ? Theme.accentInk : modelData?.active ? Theme.tonalInk : Theme.faint
                onClicked: Workspaces.focus(modelData.name)

                Behavior on padding { NumberAnimation { duration: Theme.calm; easing.type: Easing.OutCubic } }
            }
        }
    }
}
