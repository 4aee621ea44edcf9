import QtQuick

// Collects files and captures for a message. Pass `all` to `Agent.send`. The bridge reads and converts them in a
// sandbox, so Qt never opens such a file itself.
QtObject {
    // Each has `source` (its name), `text` and `pictures`, a list of PNG or JPEG files in base64.
    property var all: []
    // The number of files and captures that are still being read.
    property int pending: 0
    // While this is true nothing is captured, and a capture that is under way is discarded.
    property bool isBlocked: Body.mustHide

    // `path` is absolute, or a file: URL. Here and in `capture`, `done` also gets the number of attachments added.
    function attach(path: string, done: var): void {
        fetch({ type: "attach", path: path }, done);
    }

    // `what` is "selection", "region", "window" or "clipboard". Nothing is added if the user cancels the region,
    // or if the clipboard holds neither a picture nor files.
    function capture(what: string, done: var): void {
        if (isBlocked)
            done?.("Nothing is captured while the screen is locked.", 0);
        else
            fetch({ type: "capture", what: what }, done);
    }

    function remove(index: int): void {
        all = all.filter((_, position) => position !== index);
    }

    function fetch(line: var, done: var): void {
        pending++;
        Bridge.request(line, (result, error) => {
            const added = line.type === "capture" && isBlocked ? [] : result ?? [];
            if (added.length > 0)
                all = all.concat(added);
            pending--;
            done?.(error, added.length);
        });
    }
}
