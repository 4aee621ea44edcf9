pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../kit"
import "../state"

// The launcher, with what it keeps while it is closed.
Scope {
    id: root

    readonly property var targets: Apps.installed.map(it => {
        const other = [it.untranslated_name, it.generic_name, it.id].concat(it.keywords).join(" ");
        return Object.assign(Fuzzy.target(it.name, other), { app: it.id });
    })

    Ranking {
        id: ranking
    }

    SheetLoader {
        id: loader

        name: "apps"
        sheet: Launcher {
            reveal: loader.reveal
            targets: root.targets
            // A snapshot, or the rows would move as the launcher slides out.
            Component.onCompleted: scores = ranking.current()
        }
    }
}
