pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// One memory file, and its recent commits.
Scroller {
    id: root

    required property string path

    signal changeChosen(change: var)

    Query {
        id: content

        method: "Memory1.Read"
        args: [root.path]
        renewOn: ["Memory1.Committed"]
    }

    Query {
        id: log

        method: "Memory1.Log"
        args: [root.path, 20]
        renewOn: ["Memory1.Committed"]
    }

    Document {
        x: Theme.inset
        width: parent.width - Theme.inset * 2
        topPadding: Theme.tight
        source: content.value?.replace(/^\ufeff?---\s*\n[\s\S]*?\n---\s*\n/, "") ?? Words.sentence(content.error)
    }

    Section {
        topPadding: Theme.gap
        title: "Changes"
        error: log.error
    }

    Repeater {
        model: log.value ?? []

        ChangeTile {
            required property var modelData

            change: modelData
            onClicked: root.changeChosen(change)
        }
    }
}
