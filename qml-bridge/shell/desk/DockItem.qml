import QtQuick
import "../kit"
import "../state"

// One app in the dock, with a mark below it if it has windows. A pinned app can be dragged to a new position.
Pressable {
    id: root

    required property string app
    readonly property var windows: Apps.windows(app)
    readonly property bool isActive: windows.some(window => window.activated)
    readonly property int position: Pins.apps.indexOf(app)
    property bool canDrag: true

    function drop(): void {
        const wanted = Math.max(0, Math.min(Pins.apps.length - 1, position + Math.round(drag.distance / width)));
        drag.distance = 0;
        Pins.applyUserChange(() => Pins.move(app, wanted));
    }

    name: Apps.name(app)
    radius: Theme.radius
    z: drag.active ? 1 : 0
    onClicked: Apps.activate(app)
    Component.onDestruction: Pins.isDragged = Pins.isDragged && !drag.active

    AppIcon {
        x: (root.width - width) / 2 + drag.distance
        y: (root.height - height) / 2 - 2
        app: root.app
        size: root.width - Theme.inset
        scale: drag.active ? 1.12 : 1

        Behavior on scale { NumberAnimation { duration: Theme.quick } }
    }

    Rectangle {
        anchors { horizontalCenter: parent.horizontalCenter; bottom: parent.bottom }
        visible: root.windows.length > 0
        width: root.isActive ? Theme.padding : Theme.tight
        height: Theme.tight
        radius: height / 2
        color: root.isActive ? Theme.accent : Theme.faint

        Behavior on width { NumberAnimation { duration: Theme.calm } }
    }

    TapHandler { acceptedButtons: Qt.MiddleButton; onTapped: Apps.launch(root.app) }

    DragHandler {
        id: drag

        property real distance: 0

        target: null
        enabled: root.canDrag && root.position >= 0
        yAxis.enabled: false
        onActiveTranslationChanged: distance = active ? activeTranslation.x : distance
        onActiveChanged: {
            Pins.isDragged = active;
            if (!active)
                root.drop();
        }
    }
}
