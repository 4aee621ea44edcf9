pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../../Souveraine"
import "../kit"
import "../notifications"
import "../state"

// The Today page: the month, waiting thoughts, reminders, todos and today's actions.
ScrollPage {
    id: root

    readonly property var thoughts: Inbox.thoughts.filter(thought => thought.waiting)
    readonly property var todaysActions: Trail.actions.filter(action => Words.days(action.time) === 0 && action.decision?.effect !== "read" && !action.request.undoes).slice(0, 50)

    title: "Today"
    subtitle: Qt.locale().toString(Vitals.now, "dddd d MMMM")
    actions: Button {
        icon: "moon"
        name: "Do not disturb"
        kind: Quiet.isOn ? "primary" : "plain"
        Accessible.checked: Quiet.isOn
        onClicked: Quiet.set(!Quiet.isOn)
    }

    component Line: Choice {
        canPress: false
        titleLines: 3
    }

    // A line for an item of a list, with a button that takes it off the list.
    component Removable: Line {
        id: item

        required property var modelData
        required property string verb

        signal removed

        title: modelData.text

        Button {
            icon: "close"
            name: `${item.verb}: ${item.title}`
            onClicked: item.removed()
        }
    }

    Calendar { width: parent.width }

    Section {
        visible: root.thoughts.length > 0 || error !== ""
        title: "Thoughts"
        error: Inbox.error
    }

    Repeater {
        model: root.thoughts

        Removable {
            icon: "spark"
            iconColor: Theme.muse
            titleLines: 8
            subtitle: `${Words.when(modelData.time)} · from ${Words.origin(modelData.source)}`
            verb: "Dismiss"
            onRemoved: Inbox.dismiss(modelData.id, Shell.complain)
        }
    }

    Section {
        title: "Reminders"
        error: Reminders.error
        note: Reminders.coming.length === 0 ? `None. Ask ${Agent.name} to remind you.` : ""
    }

    Repeater {
        model: Reminders.coming

        Removable {
            icon: "bell"
            subtitle: modelData.repeats || !modelData.next ? Words.sentence(modelData.when) : Words.when(modelData.next)
            verb: "Cancel"
            onRemoved: Reminders.cancel(modelData.name, Shell.complain)
        }
    }

    Section {
        title: "To do"
        error: Todos.error
    }

    Repeater {
        model: Todos.open

        Removable {
            id: todo

            leading: Item {
                width: 20
                height: 20

                Button {
                    anchors.centerIn: parent
                    icon: isHovered || activeFocus ? "check" : "circle"
                    ink: todo.modelData.heat === "hot" ? Theme.accent : Theme.faint
                    name: `Done: ${todo.title}`
                    onClicked: Todos.mark(todo.modelData.name, "done", Shell.complain)
                }
            }
            verb: "Drop"
            onRemoved: Todos.mark(modelData.name, "dropped", Shell.complain)
        }
    }

    Item {
        width: parent.width
        height: field.height + Theme.gap

        Field {
            id: field

            anchors { left: parent.left; right: parent.right; top: parent.top; topMargin: Theme.tight }
            icon: "plus"
            placeholder: "Add a todo"
            onAccepted: {
                if (text.trim() !== "")
                    Todos.add(text.trim(), Shell.complain);
                text = "";
            }
        }
    }

    Section {
        title: "What was done"
        error: Trail.error
        note: root.todaysActions.length === 0 ? "Nothing yet today." : ""
    }

    Repeater {
        model: ScriptModel {
            values: root.todaysActions.map(entry => entry.id)
        }

        Line {
            id: line

            required property string modelData
            readonly property var entry: root.todaysActions.find(it => it.id === modelData)
            readonly property string method: entry?.request.method ?? ""

            icon: Words.icon(method)
            title: Words.title(method)
            subtitle: entry ? [Words.when(entry.time), Words.origin(entry.request.asker), Words.gist(method, entry.request.arguments)].filter(Boolean).join(" · ") : ""

            Verdict {
                status: line.entry?.result?.status ?? (line.entry?.decision?.allowed === false ? "refused" : "running")
                action: line.entry?.undo ? line.modelData : ""
                what: line.title
            }
        }
    }
}
