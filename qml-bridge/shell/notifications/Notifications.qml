pragma Singleton
pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Services.Notifications
import "../../Souveraine"
import "../settings"
import "../state"

// The notification server, and what apps have sent to it. None of that is written to disk.
Singleton {
    id: root

    readonly property int maxKept: 100
    readonly property int maxKeptPerApp: 25

    // Whether this shell is the session's notification server. Quickshell cannot give up the name on the bus, so
    // once this is true it stays true until the shell ends, even if the part is turned off.
    readonly property bool isServing: saved.values.instance === Quickshell.instanceId
    // The name of the server that this shell has left the job to, or empty.
    property string otherServer
    // Why the setting is not in force, or empty.
    readonly property string obstacle: {
        if (setting === false)
            return isServing ? "They stop when the shell is restarted." : "";
        return otherServer === "" ? "" : `${otherServer} shows your notifications.${setting ? " Quit it, and open the settings again." : ""}`;
    }
    // Each `Entry`, newest first.
    property var entries: []
    readonly property var history: entries.filter(it => !it.isTransient)
    // How many the user has neither answered nor seen in the list.
    readonly property int unread: history.filter(it => it.isUnread).length
    readonly property var popups: entries.filter(it => it.isPopup && it.time >= coveredUntil)
    // A phone's sheet fills the screen, so the popups from before it was opened wait until it closes.
    readonly property date coveredUntil: Shell.isPhone && Shell.sheet !== "" ? new Date() : new Date(0)

    readonly property bool isShared: Shell.report.screenShared === true || Body.lastValue("screen.shared") === true
    readonly property bool isListShown: Shell.sheet === "notifications" && !Shell.mustHide && !isShared
    readonly property bool canPopUp: !Shell.mustHide && !Shell.isAsking && !Capture.needsClearScreen
    // The pointer is on a popup, so none times out.
    property bool isHeld: false
    // Undefined by default, which is on but gives way to an installed server.
    readonly property var setting: Settings.values.notifications
    readonly property Component template: Entry {}

    // Starts to serve, unless another server answers. Asking makes the bus start an installed one. Quickshell's
    // server would take the name whenever the other one restarts, so it is not even created beside one.
    function volunteer(): void {
        if (isServing || setting === false)
            return;
        const name = "org.freedesktop.Notifications", asked = setting;
        const options = ["--user", "--json=short", "--timeout=5", `--auto-start=${asked !== true}`];
        Programs.run(["busctl"].concat(options, "call", name, "/org/freedesktop/Notifications", name, "GetServerInformation")).then(ended => {
            otherServer = ended.isOk ? String(JSON.parse(ended.output).data[0]).slice(0, 40) || "Another program" : "";
            if (!ended.isOk && setting === asked)
                saved.change({ instance: Quickshell.instanceId });
        });
    }

    function add(notification: Notification): void {
        notification.tracked = true;
        const entry = template.createObject(root, { source: notification }) as Entry;
        const siblings = entries.filter(it => it.app === entry.app);
        const crowded = siblings.length >= maxKeptPerApp ? siblings : entries.length >= maxKept ? entries : [];
        if (crowded.length > 0)
            crowded.reduce((least, it) => it.rank <= least.rank ? it : least).drop();
        entries = [entry].concat(entries);
    }

    function remove(entry: Entry): void {
        entries = entries.filter(it => it !== entry);
        // A view destroys its card a little later, and the card reads the entry until then.
        entry.destroy(1000);
    }

    onIsListShownChanged: {
        for (const entry of isListShown ? history : []) {
            entry.isUnread = false;
            entry.putAway();
        }
    }

    // Names the process that serves, which outlives a reload of the shell's files.
    StateFile {
        id: saved

        path: Quickshell.statePath("notification-server.json")
    }

    LazyLoader {
        active: root.isServing

        NotificationServer {
            actionsSupported: true
            imageSupported: true
            persistenceSupported: true
            onNotification: notification => root.add(notification)
        }
    }
}
