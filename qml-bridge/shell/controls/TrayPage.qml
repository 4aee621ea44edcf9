pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../kit"
import "../state"

// A tray item's menu. A submenu takes its place, which also works by touch.
ControlsPage {
    id: root

    // The entries that were opened on the way to the shown menu.
    property var path: []

    function choose(entry: QsMenuEntry): void {
        if (entry.hasChildren) {
            path = path.concat(entry);
        } else {
            entry.triggered();
            Shell.close();
        }
    }

    title: path[path.length - 1]?.text ?? Tray.nameOf(Tray.opened)
    onWentBack: path.length > 0 ? path = path.slice(0, -1) : Tray.isMenuAlone ? Shell.close() : Tray.opened = null

    // Quickshell drops a menu's entries when nobody holds it open.
    QsMenuOpener { menu: Tray.opened?.menu ?? null }

    QsMenuOpener { id: opener; menu: root.path[root.path.length - 1] ?? Tray.opened?.menu ?? null }

    Repeater {
        model: ScriptModel { values: Array.from(opener.children.values).slice(0, 200) }

        Choice {
            required property var modelData

            height: canPress ? implicitHeight : 1
            canPress: modelData?.isSeparator === false
            enabled: modelData?.enabled ?? false
            title: Words.cut(modelData?.text ?? "")
            fill: canPress ? "transparent" : Theme.line
            isChosen: modelData?.checkState === Qt.Checked
            mark: modelData?.hasChildren ? "forward" : isChosen ? "check" : ""
            onClicked: root.choose(modelData)
        }
    }
}
