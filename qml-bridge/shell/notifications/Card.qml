pragma ComponentBehavior: Bound

import QtQuick
import Quickshell.Services.Notifications
import "../kit"
import "../state"
import "../wallpaper"

// One notification, as a popup or in the list.
Pressable {
    id: root

    required property Entry modelData
    readonly property Entry entry: modelData
    property bool isPopup: false
    // Only the body's warnings, such as an empty battery, are not private.
    readonly property bool isVeiled: Notifications.isShared && !(entry.isOwn && entry.isCritical)

    name: isVeiled ? "Hidden while the screen is shared" : entry.summary || entry.app || "Notification"
    implicitHeight: Math.max(words.height, tile.height) + Theme.inset * 2
    radius: Theme.radius
    fill: isPopup ? Theme.panel : Theme.card
    edge: entry.isCritical ? Theme.danger : isPopup ? Theme.edge : "transparent"
    Keys.onDeletePressed: entry.dismiss()
    onClicked: {
        if (entry.defaultAction && !isVeiled) {
            if (!isPopup)
                Shell.close();
            entry.invoke(entry.defaultAction);
        } else if (isPopup) {
            Shell.open("notifications", null);
        }
    }

    Rectangle {
        id: tile

        x: Theme.inset
        y: Theme.inset
        width: 40
        height: width
        radius: Theme.smallRadius
        // A symbolic icon is dark grey in any theme.
        color: photo.status !== Image.Ready ? Theme.tonal : root.entry.picture.includes("-symbolic") ? "#deddda" : "transparent"

        Icon {
            anchors.centerIn: parent
            visible: photo.status !== Image.Ready
            name: root.entry.isCritical ? "alert" : "bell"
            color: Theme.tonalInk
        }

        Photo {
            id: photo

            anchors.fill: parent
            source: root.isVeiled ? "" : root.entry.picture
        }
    }

    Column {
        id: words

        anchors { left: tile.right; right: close.left; top: tile.top; leftMargin: Theme.inset }
        spacing: 2

        Caption {
            width: parent.width
            text: [root.isVeiled ? "" : root.entry.app, Words.when(root.entry.time.toISOString())].filter(it => it !== "").join(" · ")
        }

        Paragraph {
            text: root.name
            maximumLineCount: root.isPopup ? 2 : 10
            font.weight: Font.DemiBold
        }

        Paragraph {
            text: root.isVeiled ? "" : root.entry.body
            maximumLineCount: root.isPopup ? 4 : 99
            color: Theme.faint
        }

        Flow {
            width: parent.width
            topPadding: 6
            visible: !root.isVeiled && root.entry.buttons.length > 0
            spacing: Theme.tight

            Repeater {
                model: root.entry.buttons

                Button {
                    required property NotificationAction modelData

                    text: root.entry.oneLine(modelData?.text ?? "", 24)
                    kind: "tonal"
                    onClicked: root.entry.invoke(modelData)
                }
            }
        }
    }

    Button {
        id: close

        anchors { right: parent.right; top: parent.top; margins: Theme.tight }
        icon: "close"
        name: `Remove: ${root.name}`
        // Nobody should throw away what they could not read.
        onClicked: root.isVeiled ? root.entry.putAway() : root.entry.dismiss()
    }
}
