import QtQuick
import "../kit"
import "../state"

// The quick settings: an overview, and the pages that it leads to.
Sheet {
    id: root

    // The name of the page over the overview, or empty.
    property string asked
    // The pages name networks, devices and apps.
    readonly property string shown: Session.pending ? "Session" : Shell.mustHide && asked !== "Session" ? "" : Tray.opened ? "Tray" : asked
    readonly property bool isOpen: Shell.sheet === "controls"

    // A question from the launcher has no page to go back to.
    function goBack(): void {
        if (asked === "" && Session.pending)
            Shell.close();
        Session.pending = null;
        asked = "";
    }

    anchors { top: true; right: true; left: Shell.isPhone; bottom: Shell.isPhone }
    implicitWidth: Math.min(408, screen?.width ?? Infinity)
    implicitHeight: Math.min(Math.max(((pages.item ?? overview) as Item).implicitHeight, shown ? Theme.low : 0) + Theme.padding, (screen?.height ?? 800) - 140)
    name: "controls"
    // It may be opened again before it has slid out.
    onIsOpenChanged: isOpen ? asked = "" : Tray.opened = Session.pending = null
    onShownChanged: Shell.complain("")
    Component.onCompleted: Session.refresh()
    Component.onDestruction: Radios.isScanning = false

    Binding { target: Radios; property: "isScanning"; value: root.shown === "Wifi" }

    Overview {
        id: overview

        anchors.fill: parent
        visible: root.shown === ""
        focus: visible
        screenName: root.screen?.name ?? ""
        onPageAsked: name => root.asked = name
    }

    Loader {
        id: pages

        anchors.fill: parent
        focus: root.shown !== ""
        source: root.shown && `${root.shown}Page.qml`
        onLoaded: (item as Page).wentBack.connect(root.goBack)
    }
}
