pragma ComponentBehavior: Bound

import QtQuick
import Quickshell.Wayland
import "../kit"
import "../notifications"
import "../state"
import "../wallpaper"

// What one screen shows while the session is locked. Nothing here is private.
WlSessionLockSurface {
    id: root

    // On a phone that lies on its side, the keys stand beside the rest.
    readonly property bool isSplit: Shell.isTouch && height < Theme.narrow && width > height
    readonly property bool isStacked: Shell.isTouch && !isSplit
    readonly property real span: isSplit ? width * 0.42 : width
    readonly property string battery: Vitals.battery < 0 ? "" : `${Vitals.isPlugged ? "Plugged in," : "Battery"} ${Math.round(Vitals.battery)}%`
    readonly property string unread: Notifications.unread === 0 ? "" : `${Notifications.unread} unread`

    color: Theme.ground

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
            GradientStop { position: 0.4; color: Qt.alpha(Theme.ground, wallpaper.isPicture ? 0.65 : 0) }
            GradientStop { position: 0.7; color: Qt.alpha(Theme.ground, wallpaper.isPicture || root.isSplit ? 0.5 : 0) }
            GradientStop { position: 1; color: Qt.alpha(Theme.ground, root.isStacked && !wallpaper.isPicture ? 1 : 0.3) }
        }
    }

    Column {
        y: root.height * (Shell.isTouch ? 0.05 : 0.12)

        Line {
            text: Words.clock(Vitals.now)
            font.pixelSize: Math.max(1, Math.min(root.span / Math.max(text.length * 0.8, 4), root.height * (root.isStacked ? 0.105 : 0.18)))
            font.weight: Font.Light
            font.letterSpacing: -2
        }

        Line {
            bottomPadding: Theme.gap
            text: Qt.locale().toString(Vitals.now, "dddd d MMMM")
            font.pixelSize: root.span < Theme.narrow ? Theme.title : Theme.headline
        }

        Line {
            text: [root.battery, root.unread].filter(it => it !== "").join("  ·  ")
            color: Vitals.isLow ? Theme.danger : Theme.ink
        }
    }

    Rectangle {
        anchors { fill: note; margins: -Theme.gap }
        visible: note.text !== ""
        radius: Theme.radius
        color: field.isWrong ? Theme.danger : Theme.panel
    }

    Label {
        id: note

        anchors { bottom: field.top; bottomMargin: Theme.wide; horizontalCenter: field.horizontalCenter }
        width: Math.min(Math.ceil(implicitWidth) + Theme.padding, field.width - Theme.padding)
        text: [...Authenticator.remarks, Authenticator.failure].filter(it => it !== "").join("\n")
        color: field.isWrong ? Theme.ground : Theme.ink
        horizontalAlignment: Text.AlignHCenter
        wrapMode: Text.Wrap
        maximumLineCount: 6
    }

    PasswordField {
        id: field

        x: (root.span - width) / 2
        y: (root.isSplit ? root.height - Theme.wide : root.isStacked ? keys.y - Theme.padding : root.height * 0.84) - height
        width: Math.min(Shell.isTouch ? 304 : 340, root.span - Theme.wide)
    }

    Keypad {
        id: keys

        x: root.isSplit ? root.span : (root.width - width) / 2
        y: root.isSplit ? (root.height - height) / 2 : root.height - height - Theme.wide
        width: Math.min(root.width - (root.isSplit ? root.span : 0) - Theme.gap, 640)
        visible: Shell.isTouch
        keyHeight: Math.max(Theme.finger, Math.min(64, root.height / (root.isSplit ? 5 : 11)))
    }

    component Line: Label {
        width: root.span
        horizontalAlignment: Text.AlignHCenter
    }
}
