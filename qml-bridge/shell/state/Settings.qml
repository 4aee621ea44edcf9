pragma Singleton

import Quickshell
import Quickshell.Io

// The user's settings from shell.json. A change applies as soon as it is saved.
Singleton {
    id: root

    readonly property string formFactor: ["desktop", "laptop", "tablet", "phone"].find(it => it === String(values.form_factor).trim().toLowerCase()) ?? ""
    readonly property bool hasMotion: values.motion !== false
    readonly property string font: String(values.font ?? "")

    property var values: ({})

    // Whether a part of the shell, such as "bar", is turned on.
    function isOn(part: string): bool {
        return values[part] !== false;
    }

    function set(key: string, value: var): void {
        values = Object.assign({}, values, { [key]: value });
        file.setText(JSON.stringify(values, null, 2) + "\n");
    }

    function read(text: string): void {
        try {
            values = JSON.parse(text.trim() || "{}") ?? {};
        } catch (error) {
            console.warn(`${file.path} is not JSON, so the settings stay as they were.`);
        }
    }

    FileView {
        id: file

        path: `${Quickshell.env("SOUVERAINE_CONFIG_DIR") || Quickshell.env("SOUVERAINE_DATA_DIR") || `${Quickshell.env("HOME")}/.souveraine`}/shell.json`
        watchChanges: true
        printErrors: false
        onFileChanged: reload()
        onLoaded: root.read(text())
        onLoadFailed: root.values = {}
    }
}
