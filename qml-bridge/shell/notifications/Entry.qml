import QtQuick
import Quickshell
import Quickshell.Services.Notifications
import "../state"
import "../wallpaper"

// One notification, from its popup to its place in the list. Its texts are cut to their limits here.
Scope {
    id: root

    required property Notification source

    readonly property string app: oneLine(source.appName, 60)
    readonly property string summary: oneLine(source.summary, 200)
    readonly property string body: cut(source.body, 2000).trim()
    // From the service: a reminder, a message of the agent, or a concern of the body.
    readonly property bool isOwn: app === "Souveraine"
    readonly property bool isCritical: source.urgency === NotificationUrgency.Critical
    readonly property bool isTransient: source.transient
    // Above 0, it shows during do-not-disturb, and a flood does not push it out. The service holds back its own.
    readonly property int rank: isCritical ? 2 : isOwn ? 1 : 0
    readonly property string picture: urlOf(image) || urlOf(appIcon)
    readonly property RegularFile image: RegularFile { given: root.source.image.slice(0, 4096).replace(/^image:\/\/icon\//, "") }
    readonly property RegularFile appIcon: RegularFile { given: root.source.appIcon.slice(0, 4096) }
    readonly property var actions: isExpired ? [] : Array.from(source.actions) // qmllint disable unresolved-type
    readonly property NotificationAction defaultAction: actions.find(it => it.identifier === "default") ?? null
    readonly property var buttons: actions.filter(it => it.identifier !== "default" && it.text.trim() !== "").slice(0, 6)
    // In milliseconds. 0 is until the user answers.
    readonly property int timeout: isCritical ? 0 : source.expireTimeout >= 0 ? source.expireTimeout : source.urgency === NotificationUrgency.Low ? 4000 : 7000
    // This changes when the app replaces the notification.
    readonly property string content: JSON.stringify([summary, body, rank])

    property date time: new Date()
    property bool isPopup: false
    property bool isUnread: false
    // The app was told that it is closed, so its actions no longer work.
    property bool isExpired: false

    function cut(text: string, limit: int): string {
        return text.length > limit ? `${text.slice(0, limit).replace(/[\ud800-\udbff]$/, "")}…` : text;
    }

    function oneLine(text: string, limit: int): string {
        return cut(text, limit).replace(/\s+/g, " ").trim();
    }

    // The URL for the notification's own pixels, an icon's name or a file. Anything else is empty.
    function urlOf(file: RegularFile): string {
        if (file.given.startsWith("image://qsimage/"))
            return file.given;
        return /^[\w.+-]+$/.test(file.given) ? Quickshell.iconPath(file.given, true) : file.url;
    }

    function announce(): void {
        if (!Notifications.entries.includes(root))
            return;
        const isListed = Notifications.isListShown && !isTransient;
        // The open conversation shows the agent's message already.
        const isRepeat = rank === 1 && defaultAction && buttons.length === 0 && Shell.isShowing("conversation") && !Shell.mustHide;
        time = new Date();
        isUnread = !isListed;
        if (isListed || isRepeat || (rank === 0 && (Quiet.isOn || Notifications.isShared)))
            return putAway();
        isPopup = true;
        countdown.restart();
        countdown.running = Qt.binding(() => isPopup && timeout > 0 && Notifications.canPopUp && !Notifications.isHeld);
    }

    // Ends the popup. An app that named a timeout may be waiting to hear that it has passed.
    function putAway(): void {
        isPopup = false;
        if (isTransient)
            drop();
        else if (!isExpired && source.expireTimeout > 0 && !isCritical)
            source.expire();
    }

    function invoke(action: NotificationAction): void {
        action.invoke();
        // A resident notification stays, in the list.
        isPopup = isUnread = false;
    }

    // Removes it at the user's word.
    function dismiss(): void {
        if (isExpired)
            Notifications.remove(root);
        else
            source.dismiss();
    }

    // Removes it without the user's word, so the service sends a reminder again later.
    function drop(): void {
        if (!isExpired)
            source.expire();
        Notifications.remove(root);
    }

    onContentChanged: Qt.callLater(announce)
    Component.onCompleted: source.closed.connect(reason => {
        isExpired = true;
        if (reason !== NotificationCloseReason.Expired)
            Notifications.remove(root);
    })

    // Keeps the text and the picture after the notification has closed.
    RetainableLock { object: root.source; locked: true }

    Timer {
        id: countdown

        interval: root.timeout
        onTriggered: root.putAway()
    }
}
