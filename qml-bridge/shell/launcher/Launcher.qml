pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../controls"
import "../kit"
import "../state"

// A field that finds apps, windows, reflexes and memories, or asks the agent. It also lets keyboard users pin and
// reorder the dock's apps.
Sheet {
    id: root

    // The key of the row that the user has moved to. Rows that arrive later do not change it.
    property string chosen
    readonly property int chosenIndex: chosen === "" ? -1 : results.rows.findIndex(row => row.key === chosen)
    readonly property bool hasMatch: results.reflex !== "" || results.matches.length > 0
    // A memory or the agent is selected only if the user moves there.
    readonly property int selected: chosenIndex >= 0 ? chosenIndex : hasMatch ? 0 : -1
    // A phone on its side has room for a row above its keyboard only if the field moves into the header.
    readonly property bool isLow: height < 200

    function select(index: int): void {
        chosen = results.rows[Math.max(0, Math.min(results.rows.length - 1, index))]?.key ?? "";
        list.positionViewAtIndex(selected, ListView.Contain);
    }

    function accept(): void {
        if (chosenIndex >= 0)
            Launch.open(results.rows[chosenIndex], results.text);
        else
            Launch.enter(results.text, results.matches[0]);
    }

    // Pins or unpins the selected app, or with a `step` moves its pin.
    function changePin(step: int): void {
        const row = results.rows[selected];
        if (row?.kind !== "app" || !Settings.isOn("dock"))
            return;
        const position = Pins.apps.indexOf(row.app);
        chosen = row.key;
        if (step === 0) {
            Pins.toggle(row.app);
        } else if (position >= 0 && Pins.apps[position + step]) {
            Pins.applyUserChange(() => Pins.move(row.app, position + step));
            results.pinned = Pins.apps;
        }
    }

    function handleKey(event: KeyEvent): void {
        const step = event.key === Qt.Key_Up ? -1 : event.key === Qt.Key_Down ? 1 : 0;
        const hasControl = (event.modifiers & Qt.ControlModifier) !== 0;
        const isEnter = [Qt.Key_Return, Qt.Key_Enter].includes(event.key);
        event.accepted = true;
        if (hasControl && results.hasAgent && isEnter)
            Launch.open({ kind: "ask" }, results.text);
        else if (isEnter && event.modifiers & Qt.ShiftModifier)
            results.whenCurrent(() => results.rows[selected]?.app ? Launch.open({ isNew: true, app: results.rows[selected].app }, "") : accept());
        else if (hasControl && (step !== 0 || event.key === Qt.Key_P))
            results.whenCurrent(() => changePin(step));
        else if (step !== 0)
            results.whenCurrent(() => select(selected < 0 && step < 0 ? results.rows.length - 1 : selected + step));
        else
            event.accepted = false;
    }

    anchors { bottom: true; top: Shell.isPhone; left: Shell.isPhone; right: Shell.isPhone }
    implicitWidth: 520
    implicitHeight: Math.min(560, (screen?.height ?? 800) - 140)
    name: "apps"
    Component.onCompleted: {
        // A snapshot, or a row would move as it is pinned.
        results.pinned = Settings.isOn("dock") ? Pins.apps : [];
        // An app's program can come or go while its entry stays the same.
        Apps.refresh();
        Session.refresh();
    }

    Results {
        id: results

        text: field.text.trim()
        onTextChanged: {
            root.chosen = "";
            Qt.callLater(list.positionViewAtBeginning);
        }
    }

    Page {
        anchors.fill: parent
        title: root.isLow ? "" : "Apps"
        aid: list.aid

        Field {
            id: field

            anchors { left: parent.left; right: parent.right; margins: Theme.gap; rightMargin: root.isLow ? Theme.target * 2.5 : Theme.gap }
            y: root.isLow ? Theme.tight - Theme.target : 0
            icon: "search"
            placeholder: "Find an app, a window or a memory"
            maximumHeight: 0
            // No focus on a touch screen, where the on-screen keyboard would cover the list.
            edit.focus: !Shell.isTouch
            onAccepted: results.whenCurrent(root.accept)
            onKeyPressed: event => root.handleKey(event)
        }

        Note {
            id: notice

            anchors.top: field.bottom
            visible: Apps.error !== "" || (!root.hasMatch && results.text !== "")
            leftPadding: Theme.gap + Theme.inset
            topPadding: Theme.inset
            text: Apps.error === "" ? "No such app" : `The apps cannot be listed: ${Apps.error}`
        }

        List {
            id: list

            anchors { fill: parent; topMargin: field.y + field.height + (notice.visible ? notice.height : 0) + Theme.gap; bottomMargin: Theme.gap }
            model: ScriptModel {
                // Keys, because the model does not update an object that it has moved.
                values: results.rows.map(row => row.key)
            }
            delegate: ResultRow {
                required property string modelData
                required property int index

                row: results.rows.find(it => it.key === modelData) ?? { kind: "", title: "" }
                width: list.rowWidth
                isSelected: index === root.selected && (!Shell.isTouch || field.edit.activeFocus)
                onClicked: Launch.open(row, results.text)
            }
        }
    }
}
