import QtQuick
import "../kit"
import "../notifications"
import "../state"
import "../wallpaper"

// What one screen shows while the session is locked. Nothing here is private.
Item {
    id: root

    required property Authenticator auth
    property bool hasKeys: Shell.isTouch
    // On a phone that lies on its side, the keys stand beside the rest.
    readonly property bool isSplit: hasKeys && height < Theme.narrow && width > height
    readonly property bool isStacked: hasKeys && !isSplit
    readonly property real span: isSplit ? width * 0.42 : width

    // The hills end at the keys, so that the sun stays clear of them.
    Wallpaper {
        id: wallpaper

        width: root.width
        height: root.isStacked && !isPicture ? keys.y + Theme.band : root.height
    }

    // Keeps the clock readable over any picture, and calms what is behind the keys.
    Rectangle {
        anchors.fill: wallpaper
        gradient: Gradient {
            GradientStop { position: 0.35; color: Qt.alpha(Theme.ground, wallpaper.isPicture ? 0.65 : 0) }
            GradientStop { position: 0.7; color: Qt.alpha(Theme.ground, wallpaper.isPicture || root.isSplit ? 0.5 : 0) }
            GradientStop { position: 1; color: Qt.alpha(Theme.ground, root.isStacked && !wallpaper.isPicture ? 1 : 0.3) }
        }
    }

    Column {
        id: clock

        y: root.height * (root.hasKeys ? 0.05 : 0.13)
        width: root.span
        // PAM's messages matter more than the time, if there is no room for both.
        opacity: y + height < notes.y + Theme.gap ? 1 : 0

        Label {
            anchors.horizontalCenter: parent.horizontalCenter
            text: Words.clock(Vitals.now)
            font.pixelSize: Math.max(1, Math.min(root.span / Math.max(text.length * 0.8, 4), root.height * (root.isStacked ? 0.105 : 0.18)))
            font.weight: Font.Light
            font.letterSpacing: -2
        }

        Label {
            anchors.horizontalCenter: parent.horizontalCenter
            bottomPadding: Theme.padding
            text: Qt.locale().toString(Vitals.now, "dddd d MMMM")
            font.pixelSize: root.span < Theme.narrow ? Theme.title : Theme.headline
        }

        Row {
            anchors.horizontalCenter: parent.horizontalCenter
            spacing: Theme.gap

            Chip {
                icon: Vitals.isPlugged ? "bolt" : "battery"
                text: Vitals.battery < 0 ? "" : `${Math.round(Vitals.battery)}%`
                ink: Vitals.isLow ? Theme.danger : Theme.ink
            }

            Chip {
                icon: "bell"
                text: Notifications.unread === 0 ? "" : `${Notifications.unread} new`
            }
        }
    }

    Column {
        id: notes

        anchors { bottom: field.top; bottomMargin: Theme.inset; horizontalCenter: field.horizontalCenter }
        spacing: Theme.tight

        Chip {
            anchors.horizontalCenter: parent.horizontalCenter
            maxWidth: field.width
            text: root.auth.messages.join("\n")
        }

        Chip {
            anchors.horizontalCenter: parent.horizontalCenter
            icon: "up"
            text: root.auth.hasCapsLock ? "Caps Lock is on" : ""
        }

        Chip {
            anchors.horizontalCenter: parent.horizontalCenter
            maxWidth: field.width
            icon: "alert"
            text: root.auth.failure
            color: Theme.danger
            border.width: 0
            ink: Theme.ground
        }
    }

    PasswordField {
        id: field

        x: (root.span - width) / 2
        y: (root.isSplit ? root.height - Theme.wide : root.hasKeys ? keys.y - Theme.padding : root.height * 0.84) - height
        width: Math.min(root.hasKeys ? 304 : 340, root.span - Theme.wide)
        auth: root.auth
    }

    Keypad {
        id: keys

        x: root.isSplit ? root.span : (root.width - width) / 2
        y: root.isSplit ? (root.height - height) / 2 : root.height - height - Theme.wide
        width: Math.min(root.isSplit ? root.width - root.span - Theme.gap : root.width - Theme.gap, 640)
        visible: root.hasKeys
        keyHeight: Math.max(Theme.finger, Math.min(64, root.height / (root.isSplit ? 5 : 11)))
        auth: root.auth
    }

    // For a laptop whose keyboard is folded away.
    Button {
        anchors { right: parent.right; bottom: parent.bottom; margins: Theme.padding }
        visible: !Shell.isTouch
        name: "On-screen keys"
        icon: "keyboard"
        kind: "tonal"
        onClicked: root.hasKeys = !root.hasKeys
    }
}
