pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../kit"
import "../state"
import "../wallpaper"

// The settings sheet, which cannot be turned off, and what lets the agent change the same settings.
Scope {
    SheetLoader {
        name: "settings"
        sheet: Sheet {
            id: sheet

            property Component page: overview
            readonly property Component overview: Overview { onOpened: name => sheet.page = name === "Model" ? sheet.models : sheet.wallpapers }
            readonly property Component models: ModelPage { onWentBack: sheet.page = sheet.overview }
            readonly property Component wallpapers: WallpaperPage { onWentBack: sheet.page = sheet.overview }

            anchors { top: true; bottom: true; right: true; left: Shell.isPhone }
            implicitWidth: Math.min(440, screen?.width ?? Infinity)
            name: "settings"

            Loader {
                anchors.fill: parent
                focus: true
                // The other pages name the user's files and servers.
                sourceComponent: Shell.mustHide ? sheet.overview : sheet.page
                onLoaded: forceActiveFocus()
            }
        }
    }

    PartsSurface {}

    LazyLoader {
        active: Settings.isOn("backdrop")

        WallpaperSurface { Colours {} }
    }
}
