pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../../Souveraine"
import "../kit"
import "../state"

// The popups and the list of notifications, and the surface through which the agent reads them.
Scope {
    id: root

    // The service's own are left out. They may stem from private memory, and would lose that mark here.
    readonly property var others: Notifications.history.filter(it => !it.isOwn)
    readonly property var setting: Notifications.setting

    function describe(entry: Entry): var {
        return { app: entry.app, time: Qt.formatDateTime(entry.time, "yyyy-MM-dd HH:mm"), summary: entry.summary, body: entry.cut(entry.body, 400), unread: entry.isUnread };
    }

    onSettingChanged: Qt.callLater(Notifications.volunteer)
    Component.onCompleted: [Notifications.volunteer, Quiet.sync].forEach(it => Qt.callLater(it))

    // The newest window of a layer lies on top. So the popups wait while a sheet slides in, and then show anew.
    // That also brings them back from a screen that is gone.
    Timer {
        id: sliding

        readonly property string scene: [Shell.sheet, Shell.isAsking, Quickshell.screens.length].join()

        interval: 250
        onSceneChanged: restart()
    }

    LazyLoader {
        active: Notifications.popups.length > 0 && Notifications.canPopUp && !sliding.running

        Popups {}
    }

    SheetLoader {
        name: "notifications"
        sheet: History {}
    }

    LazyLoader {
        active: Notifications.isServing && Settings.isOn("notifications")

        Surface {
            manifest: ({
                surface: "notifications",
                summary: "What other apps have notified the user of",
                outside_text: true,
                methods: {
                    list: {
                        summary: "Read them, newest first, to tell the user what they missed",
                        parameters: [{ name: "limit", type: "integer", min: 1, max: Notifications.maxKept, default: 20 }],
                        effect: "disruptive",
                        only_reads: true
                    }
                }
            })
            methods: ({ list: args => ({ notifications: root.others.slice(0, args.limit).map(root.describe), left_out: Math.max(0, root.others.length - args.limit) }) })
            // Only numbers, because the state can be read without consent.
            state: ({ count: root.others.length, unread: root.others.filter(it => it.isUnread).length })
        }
    }
}
