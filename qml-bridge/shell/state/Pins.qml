pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// The pinned apps, which are saved to a file. Each function that changes them throws the reason if it fails.
Singleton {
    id: root

    // Desktop ids.
    property var apps: []
    property bool isDragged: false
    // Whether the file was read or does not exist. A file that could not be read must not be overwritten.
    property bool isRead: false

    // A position counts from 0, and -1 is the end. An app that is pinned already stays where it is.
    function pin(app: string, position: int): void {
        place(app, apps.includes(app) ? apps.indexOf(app) : position < 0 ? apps.length : position);
    }

    function unpin(app: string): var {
        const position = apps.indexOf(app);
        save(apps.filter(other => other !== app));
        return { position: position };
    }

    function move(app: string, position: int): var {
        const before = apps.indexOf(app);
        if (before < 0)
            throw `${app} is not pinned`;
        if (position < 0 || position >= apps.length)
            throw `the positions go from 0 to ${apps.length - 1}`;
        place(app, position);
        return { position: before };
    }

    function toggle(app: string): void {
        applyUserChange(() => apps.includes(app) ? unpin(app) : pin(app, -1));
    }

    // Runs a change that the user asked for, and shows the error if it fails.
    function applyUserChange(change: var): void {
        try {
            change();
        } catch (reason) {
            Flash.show("", Words.sentence(String(reason)), true);
        }
    }

    function place(app: string, position: int): void {
        const changed = apps.filter(other => other !== app);
        changed.splice(position, 0, app);
        save(changed);
    }

    function save(changed: var): void {
        if (Shell.isLocked)
            throw "the session is locked";
        if (isDragged)
            throw "an icon is being dragged";
        if (!isRead)
            throw `${file.path} could not be read when the shell started`;
        // After a failed write, FileView still caches the unsaved text and would skip writing it again.
        if (file.failure !== "") {
            file.reload();
            file.waitForJob();
        }
        file.failure = "";
        file.setText(changed.map(app => app + "\n").join(""));
        if (file.failure !== "")
            throw `the pins cannot be saved: ${file.failure}`;
        apps = changed;
    }

    Component.onCompleted: apps = Array.from(new Set(file.text().split("\n").map(line => line.trim()).filter(line => line !== "")))

    FileView {
        id: file

        property string failure

        path: Quickshell.statePath("pins")
        blockLoading: true
        blockWrites: true
        printErrors: false
        onLoaded: root.isRead = true
        onLoadFailed: error => root.isRead = root.isRead || error === FileViewError.FileNotFound
        onSaveFailed: error => failure = FileViewError.toString(error)
    }
}
