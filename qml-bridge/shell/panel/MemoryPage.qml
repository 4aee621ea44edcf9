pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// Lists the memory's files or its commits. Choosing one opens it in place of the list.
Page {
    id: root

    property bool showsChanges: false
    property string file
    // One of `Memory.changes`, or null.
    property var change: null
    readonly property bool isAtTop: file === "" && !change
    readonly property var files: Array.from(Memory.files).sort((a, b) => b.path.startsWith("system/") - a.path.startsWith("system/") || a.path.localeCompare(b.path))

    function folderOf(path: string): string {
        return path.includes("/") ? path.slice(0, path.lastIndexOf("/")) : "";
    }

    function nameOf(path: string): string {
        return path.split("/").pop().replace(/\.md$/, "");
    }

    title: change ? change.summary : file !== "" ? nameOf(file) : "Memory"
    subtitle: change ? `${Words.when(change.time)} · ${change.author}` : folderOf(file)
    canGoBack: !isAtTop
    aid: isAtTop ? list.aid : (detail.item as Scroller)?.aid ?? null
    onWentBack: {
        file = change ? file : "";
        change = null;
    }
    Component.onCompleted: {
        file = Shell.soughtFile;
        Shell.soughtFile = "";
    }

    Row {
        id: choice

        x: Theme.inset
        visible: root.isAtTop

        Button {
            text: "Files"
            kind: root.showsChanges ? "plain" : "tonal"
            onClicked: root.showsChanges = false
        }

        Button {
            text: "Changes"
            kind: root.showsChanges ? "tonal" : "plain"
            onClicked: root.showsChanges = true
        }
    }

    List {
        id: list

        anchors { fill: parent; topMargin: choice.height + Theme.tight; bottomMargin: Theme.gap }
        visible: root.isAtTop
        model: root.showsChanges ? Memory.changes : root.files
        delegate: Column {
            id: row

            required property var modelData
            required property int index
            readonly property string path: modelData.path ?? ""

            width: list.rowWidth

            Heading {
                visible: row.path !== "" && (row.index === 0 || root.folderOf(root.files[row.index - 1]?.path ?? "") !== root.folderOf(row.path))
                text: Words.sentence(root.folderOf(row.path)) || "Loose"
            }

            Choice {
                visible: row.path !== ""
                icon: row.modelData.read_only ? "lock" : "file"
                title: root.nameOf(row.path)
                subtitle: row.modelData.description ?? ""
                onClicked: root.file = row.path
            }

            ChangeTile {
                visible: row.path === ""
                change: row.modelData
                onClicked: root.change = change
            }
        }
    }

    Fault {
        anchors.top: list.top
        cause: root.isAtTop && list.count === 0 ? Memory.error : ""
    }

    Loader {
        id: detail

        anchors { fill: parent; bottomMargin: Theme.gap }
        sourceComponent: root.change ? root.changeView : root.file !== "" ? root.fileView : null
    }

    readonly property Component fileView: MemoryFile {
        path: root.file
        onChangeChosen: change => root.change = change
    }

    readonly property Component changeView: MemoryChange {
        commit: root.change?.commit ?? ""
        onReverted: root.wentBack()
    }
}
