pragma ComponentBehavior: Bound

import QtQuick
import "../kit"
import "../notifications"
import "../state"
import "../wallpaper"

// A page that picks one of many names. Typing narrows them, and Enter picks the first, or else what was typed.
Page {
    id: root

    property var names: []
    property string chosen
    property alias placeholder: field.placeholder
    property string warning
    readonly property string typed: field.text.trim()
    readonly property var matches: names.filter(it => it.toLowerCase().includes(typed.toLowerCase()))

    signal picked(name: string)

    canGoBack: true
    aid: list.aid

    Field {
        id: field

        anchors { left: parent.left; right: parent.right; margins: Theme.inset }
        icon: "search"
        edit.focus: !Shell.isTouch
        onAccepted: {
            if (root.typed !== "")
                root.picked(root.matches.includes(root.typed) ? root.typed : root.matches[0] ?? root.typed);
        }
    }

    Fault { id: fault; y: field.height; cause: root.warning; text: Words.sentence(cause) }

    List {
        id: list

        anchors { fill: parent; topMargin: field.height + (fault.visible ? fault.height : Theme.gap); bottomMargin: Theme.gap }
        model: root.matches
        delegate: Choice {
            id: row

            required property string modelData

            width: list.rowWidth
            icon: isChosen ? "check" : "circle"
            title: modelData.split("/").pop()
            subtitle: modelData.split("/").slice(0, -1).join("/")
            isChosen: modelData === root.chosen
            onClicked: root.picked(modelData)

            Photo {
                implicitWidth: 64
                implicitHeight: 40
                source: /^~?\/.*\.(jpe?g|png|webp|svg)$/i.test(row.modelData) && !Notifications.isShared ? Wallpapers.url(Settings.read("wallpaper", row.modelData)) : ""
            }
        }
    }
}
