pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// The user's settings from shell.json. A change applies as soon as it is saved.
Singleton {
    id: root

    readonly property string home: Quickshell.env("HOME")
    readonly property string path: `${Quickshell.env("SOUVERAINE_CONFIG_DIR") || Quickshell.env("SOUVERAINE_DATA_DIR") || `${home}/.souveraine`}/shell.json`
    readonly property int maxLength: 65536
    readonly property var parts: ["bar", "dock", "launcher", "notifications", "osd", "lock", "backdrop"]
    // What a value must be, for each known key that is not a switch.
    readonly property var wanted: ({
        font: "a font's name",
        form_factor: "desktop, laptop, tablet or phone",
        lock_after: "a number of minutes from 0 to 1440",
        wallpaper: "a path that starts with / or ~/"
    })
    // The parts have no entry, so that a part that is on by default differs from one that the user asked for.
    readonly property var defaults: ({ dock_hides: false, font: "", form_factor: "", lock_after: 0, motion: true, wallpaper: "", wallpaper_colors: true })

    // Each known key has a valid value here, whatever the file says.
    property var values: defaults
    readonly property string formFactor: values.form_factor
    readonly property bool hasMotion: values.motion
    readonly property string font: values.font
    // Why the file cannot be used, or empty. Such a file is never overwritten.
    property string fault
    // A sentence for each value that is ignored.
    property string mistakes

    // Whether a part of the shell, such as "bar", is turned on.
    function isOn(part: string): bool {
        return values[part] !== false;
    }

    // Saves one key, or removes it if `value` is undefined. Returns the reason for a failure, or "".
    function set(key: string, value: var): string {
        const saved = load();
        if (!saved)
            return fault;
        if (value !== undefined && read(key, value) === undefined)
            return `${key} must be ${wanted[key] ?? "true or false"}.`;
        if (Shell.isPhone && value === false && ["bar", "dock"].includes(key) && !isOn(key === "bar" ? "dock" : "bar"))
            return "A phone needs the bar or the dock, so that you can come back by touch.";
        const spellings = Object.keys(saved).filter(it => keyOf(it) === key);
        (spellings.length > 0 ? spellings : [key]).forEach(it => saved[it] = value);
        const before = file.text();
        const text = `${JSON.stringify(saved, null, /^[ \t]+(?=")/m.exec(before)?.[0] ?? 2)}\n`.replace(/\n/g, before.includes("\r\n") ? "\r\n" : "\n");
        file.setText(text);
        // FileView does not report every failed write, so read the file back.
        load();
        return file.text() === text ? "" : `${shorten(path)} cannot be written. It may be read-only, or the disk may be full.`;
    }

    // Like `set`, for a surface's method: it throws the reason.
    function setOrThrow(key: string, value: var): void {
        const failure = set(key, value);
        if (failure !== "")
            throw failure;
    }

    // Reads the file, and returns the object in it, or null. After a fault the settings stay as they were.
    function load(): var {
        file.error = FileViewError.Success;
        file.reload();
        try {
            const saved = parse(file.text());
            fault = "";
            // An editor may have emptied the file, and be about to fill it.
            if (file.text() !== "" || file.error === FileViewError.FileNotFound)
                adopt(saved);
            return saved;
        } catch (reason) {
            fault = `${shorten(path)} ${reason instanceof SyntaxError ? "is not valid JSON, which allows no comments and no comma after the last value" : reason}. No setting can be changed until that is fixed.`;
            return null;
        }
    }

    function parse(text: string): var {
        if (file.error !== FileViewError.Success && file.error !== FileViewError.FileNotFound)
            throw `cannot be read (${FileViewError.toString(file.error)})`;
        if (text.length > maxLength || /[\0\ufffd]/.test(text))
            throw `must be UTF-8, of at most ${maxLength} characters`;
        if (!/^(\{|$)/.test(text.trim()))
            throw "must hold one object, in { }";
        return JSON.parse(text.trim() || "{}");
    }

    function adopt(saved: var): void {
        const known = Object.keys(saved).filter(it => keyOf(it) && saved[it] !== null);
        const bad = known.filter(it => read(keyOf(it), saved[it]) === undefined);
        mistakes = bad.map(it => `${it} in shell.json is ignored: it must be ${wanted[keyOf(it)] ?? "true or false"}.`).join("\n");
        values = known.filter(it => !bad.includes(it)).reduce((all, it) => Object.assign(all, { [keyOf(it)]: read(keyOf(it), saved[it]) }), Object.assign({}, defaults));
    }

    // The known key that is spelled like this, apart from letter case and separators, or "".
    function keyOf(spelling: string): string {
        const letters = text => text.toLowerCase().replace(/[\s_-]/g, "");
        return parts.concat(Object.keys(defaults)).find(key => letters(key) === letters(spelling)) ?? "";
    }

    // A value as people write it, in its proper type, or undefined if it does not fit the key.
    function read(key: string, value: var): var {
        const text = typeof value === "object" ? "?" : String(value).trim(), word = text.toLowerCase();
        const path = text.replace(/^(~|\$HOME)(?=\/)/, () => home);
        const minutes = word === "never" ? 0 : Number(/^(\d*\.?\d+) *(min|minutes?)?$/.exec(word)?.[1]);
        switch (key) {
        case "font":
            return text;
        case "form_factor":
            return ["", "desktop", "laptop", "tablet", "phone"].find(it => it === word);
        case "lock_after":
            return minutes <= 1440 ? minutes : undefined;
        case "wallpaper":
            return /^(\/.{0,4095})?$/.test(path) ? path : undefined;
        }
        return /^(true|yes|on|1)$/.test(word) ? true : /^(false|no|off|0)$/.test(word) ? false : undefined;
    }

    // Writes the home folder as ~.
    function shorten(path: string): string {
        return path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
    }

    // The first read blocks, so that a part that is off never starts.
    Component.onCompleted: load()

    // Some editors move the file away before they write the new one.
    Timer {
        id: settling

        interval: 50
        onTriggered: root.load()
    }

    FileView {
        id: file

        property int error: FileViewError.Success

        path: root.path
        preload: false
        blockAllReads: true
        blockWrites: true
        watchChanges: true
        printErrors: false
        onFileChanged: settling.restart()
        onLoadFailed: error => file.error = error
    }
}
