pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Wayland
import "../../Souveraine"
import "../kit"
import "../state"

// Lists every app, to start or pin it. It also lets keyboard users pin and reorder the dock's apps. Text that
// matches a reflex, such as "volume 30", runs that instead.
Sheet {
    id: root

    // A snapshot of the pins, which are listed first. With the live list, a row would move as it is pinned.
    property var first: []
    readonly property var found: Apps.search(field.text, first)
    property int chosen: 0
    // What the text would do as a reflex, or empty. It is kept until the next answer, so the row does not flicker.
    property string reflex
    readonly property bool hasReflex: reflex !== "" && query.active
    // The user has moved down from the reflex's row, so Enter starts the app.
    property bool isOnApps: false
    readonly property bool isOnReflex: hasReflex && !isOnApps

    function handleKey(event: KeyEvent): void {
        const app = found[chosen];
        const step = event.key === Qt.Key_Up ? -1 : event.key === Qt.Key_Down ? 1 : 0;
        const isPin = event.key === Qt.Key_P && event.modifiers === Qt.ControlModifier;
        event.accepted = app !== undefined && (step !== 0 || isPin);
        if (!event.accepted)
            return;
        if (isOnReflex || (hasReflex && chosen === 0 && step < 0 && event.modifiers === Qt.NoModifier)) {
            isOnApps = step > 0;
            return;
        }
        const position = Pins.apps.indexOf(app);
        const isMove = !isPin && event.modifiers === Qt.ControlModifier;
        if (isPin)
            Pins.toggle(app);
        else if (isMove && position >= 0 && Pins.apps[position + step])
            Pins.applyUserChange(() => Pins.move(app, position + step));
        if (isMove)
            first = Pins.apps;
        chosen = Math.max(0, Math.min(found.length - 1, found.indexOf(app) + (isMove ? 0 : step)));
        list.positionViewAtIndex(chosen, ListView.Contain);
    }

    anchors { bottom: true; top: Shell.isPhone; left: Shell.isPhone; right: Shell.isPhone }
    implicitWidth: 440
    implicitHeight: Math.min(540, (screen?.height ?? 800) - 140)
    WlrLayershell.namespace: "souveraine-apps"
    Component.onCompleted: first = Pins.apps

    Query {
        id: query

        path: Agent.path
        method: "Agent1.FindReflex"
        args: [field.text.trim()]
        active: Launch.mayBeReflex(field.text)
        onValueChanged: root.reflex = value ?? root.reflex
        onActiveChanged: root.reflex = ""
    }

    Page {
        anchors.fill: parent
        title: "Apps"
        aid: list.aid

        Field {
            id: field

            anchors { left: parent.left; right: parent.right; margins: Theme.inset }
            icon: "search"
            placeholder: "Find an app"
            // No focus on a touch screen, where the on-screen keyboard would cover the list.
            edit.focus: !Shell.isTouch
            onTextChanged: {
                root.chosen = 0;
                root.isOnApps = false;
            }
            onAccepted: Launch.enter(root.isOnApps ? "" : text, root.found[root.chosen] ?? "")
            onKeyPressed: event => root.handleKey(event)
        }

        Tile {
            id: reflexRow

            anchors { top: field.bottom; left: parent.left; right: parent.right; margins: Theme.gap }
            height: visible ? 52 : 0
            visible: root.hasReflex
            radius: Theme.radius
            title: Words.sentence(root.reflex)
            fill: root.isOnReflex ? Theme.card : "transparent"
            leading: Item {
                width: 32
                height: 32

                Icon {
                    anchors.centerIn: parent
                    name: "bolt"
                    color: Theme.accent
                }
            }
            onClicked: Launch.enter(field.text, "")
        }

        List {
            id: list

            anchors { fill: parent; topMargin: field.height + Theme.gap + reflexRow.height; bottomMargin: Theme.gap }
            model: ScriptModel {
                values: root.found
            }
            delegate: Tile {
                id: tile

                required property string modelData
                required property int index
                readonly property bool isPinned: Pins.apps.includes(modelData)

                width: list.rowWidth
                height: 52
                radius: Theme.radius
                title: Apps.name(modelData)
                subtitle: Apps.running.includes(modelData) ? "Running" : Apps.entry(modelData)?.comment || (Apps.entry(modelData)?.genericName ?? "Not installed")
                fill: index === root.chosen && !root.isOnReflex && !Shell.isTouch ? Theme.card : "transparent"
                leading: AppIcon {
                    app: tile.modelData
                    size: 32
                }
                onClicked: Launch.start(modelData)

                Button {
                    icon: "pin"
                    name: `${tile.isPinned ? "Unpin" : "Pin"} ${tile.title}`
                    kind: tile.isPinned ? "tonal" : "plain"
                    onClicked: Pins.toggle(tile.modelData)
                }
            }
        }

        Placard {
            anchors.fill: list
            visible: root.found.length === 0 && !root.hasReflex
            icon: "search"
            title: "No such app"
        }
    }
}
