pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// Lists earlier conversations, searches them and memory, and lets the user switch agents.
Page {
    id: root

    readonly property string query: field.text.trim()
    // The previous search's hits are kept while a new search is running.
    property var hits: []
    readonly property Query activeQuery: query === "" ? conversations : search
    readonly property var rows: query === "" ? (conversations.value ?? []) : search.error === "" ? hits : []

    function choose(row: var): void {
        if (row.path) {
            Shell.soughtFile = row.path;
            Shell.open("memory", null);
            return;
        }
        Agent.open(row.conversation ?? row.id);
        Reading.seek(row.entry ?? "", query);
        wentBack();
    }

    // The part of a long text around the first word of the query.
    function excerpt(text: string): string {
        const flat = text.replace(/[*`#|]+|-{3,}/g, "").replace(/\s+/g, " ").trim();
        const at = flat.toLowerCase().indexOf(query.split(/\s+/)[0].toLowerCase());
        const from = at > 60 ? flat.indexOf(" ", at - 40) + 1 : 0;
        return `${from > 0 ? "…" : ""}${flat.slice(Math.min(from, Math.max(at, 0)), from + 240)}`;
    }

    title: "Conversations"
    canGoBack: true
    aid: list.aid

    Query {
        id: conversations

        method: "Agent1.ListConversations"
        renewOn: ["Agent1.Finished"]
    }

    Query {
        id: search

        method: "Agent1.Search"
        args: [root.query, { limit: 40 }]
        active: root.query !== ""
        onValueChanged: root.hits = value?.filter(hit => !hit.path || !Shell.isGuest) ?? root.hits
    }

    Column {
        id: top

        anchors { left: parent.left; right: parent.right; margins: Theme.inset }
        spacing: Theme.gap

        Field {
            id: field

            width: parent.width
            icon: "search"
            placeholder: "Search talk and memory"
            edit.focus: !Shell.isTouch
            onAccepted: root.rows.length > 0 && root.choose(root.rows[0])
        }

        Flow {
            width: parent.width
            visible: Agent.all.length > 1

            Repeater {
                model: Agent.all.length

                Button {
                    required property int index

                    text: Agent.all[index]?.name ?? ""
                    name: `Talk to ${text}`
                    kind: Agent.all[index]?.path === Agent.path ? "tonal" : "plain"
                    onClicked: Agent.wanted = Agent.all[index].id
                }
            }
        }
    }

    List {
        id: list

        anchors { fill: parent; topMargin: top.height + Theme.gap; bottomMargin: Theme.gap }
        model: root.rows
        delegate: Choice {
            required property var modelData
            readonly property string origin: modelData.path ?? ({ user: "You", assistant: Agent.name })[modelData.role] ?? ""

            width: list.rowWidth
            isChosen: modelData.id === Agent.conversation
            icon: modelData.path ? "book" : "talk"
            title: modelData.title ?? root.excerpt(modelData.text)
            titleLines: modelData.title ? 1 : 2
            subtitle: [origin, Words.when(modelData.updated ?? modelData.time ?? "")].filter(part => part !== "").join(" · ")
            onClicked: root.choose(modelData)
        }
    }

    Fault {
        anchors.top: list.top
        cause: root.activeQuery.error
    }

    Placard {
        anchors.fill: list
        visible: root.rows.length === 0 && root.activeQuery.value !== undefined
        icon: root.query === "" ? "talk" : "search"
        title: root.query === "" ? "No conversations yet" : "Nothing found"
    }
}
