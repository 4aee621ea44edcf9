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
    // How to read each known key. A reader throws what the value should have been.
    readonly property var readers: parts.reduce((all, part) => Object.assign(all, { [part]: readFlag }), {
        dock_hides: readFlag,
        font: readText,
        form_factor: readFormFactor,
        lock_after: readMinutes,
        motion: readFlag,
        wallpaper: readPath,
        wallpaper_colors: readFlag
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
    property list<string> mistakes

    // Whether a part of the shell, such as "bar", is turned on.
    function isOn(part: string): bool {
        return values[part] !== false;
    }

    // Saves one key, or removes it if `value` is undefined. Returns the reason for a failure, or "".
    function set(key: string, value: var): string {
        const saved = load();
        if (!saved)
            return fault;
        try {
            if (value !== undefined)
                readers[key]?.(value);
        } catch (wanted) {
            return `${key} must be ${wanted}.`;
        }
        const spellings = Object.keys(saved).filter(it => keyOf(it) === key);
        (spellings.length > 0 ? spellings : [key]).forEach(it => saved[it] = value);
        const before = file.text();
        const text = `${JSON.stringify(saved, null, /^[ \t]+(?=")/m.exec(before)?.[0] ?? 2)}\n`.replace(/\n/g, before.includes("\r\n") ? "\r\n" : "\n");
        file.setText(text);
        // FileView does not report every failed write, so read the file back.
        load();
        return file.text() === text ? "" : `${shorten(path)} cannot be written. It may be read-only, or the disk may be full.`;
    }

    // Reads the file, and returns the object in it, or null. After a fault the settings stay as they were.
    function load(): var {
        file.error = FileViewError.Success;
        file.reload();
        try {
            const saved = parse(file.text());
            fault = "";
            adopt(saved);
            return saved;
        } catch (reason) {
            fault = `${shorten(path)} ${reason}. No setting can be changed until that is fixed.`;
            return null;
        }
    }

    function parse(text: string): var {
        if (file.error !== FileViewError.Success && file.error !== FileViewError.FileNotFound)
            throw `cannot be read (${FileViewError.toString(file.error)})`;
        if (text.length > maxLength)
            throw `is longer than ${maxLength} characters`;
        if (/[\0\ufffd]/.test(text))
            throw "is not saved as UTF-8";
        try {
            const saved = JSON.parse(text.trim() || "{}");
            if (saved && typeof saved === "object" && !Array.isArray(saved))
                return saved;
        } catch (error) {
            throw "is not valid JSON, which allows no comments and no comma after the last value";
        }
        throw "must hold one object, in { }";
    }

    function adopt(saved: var): void {
        const read = Object.assign({}, defaults), ignored = [];
        for (const spelling of Object.keys(saved).filter(it => saved[it] !== null)) {
            const key = keyOf(spelling);
            try {
                read[key] = Object.keys(readers).includes(key) ? readers[key](saved[spelling]) : saved[spelling];
            } catch (wanted) {
                ignored.push(`${spelling} in shell.json is ignored: it must be ${wanted}, not ${JSON.stringify(saved[spelling]).slice(0, 60)}.`);
            }
        }
        mistakes = ignored;
        if (JSON.stringify(read) !== JSON.stringify(values))
            values = read;
    }

    // The known key that is spelled like this, apart from letter case and separators.
    function keyOf(spelling: string): string {
        const letters = text => text.toLowerCase().replace(/[\s_-]/g, "");
        return Object.keys(readers).find(key => letters(key) === letters(spelling)) ?? spelling;
    }

    function readFlag(value: var): bool {
        const index = ["false", "true", "no", "yes", "off", "on", "0", "1"].indexOf(String(value).trim().toLowerCase());
        if (index < 0)
            throw "true or false";
        return index % 2 === 1;
    }

    function readText(value: var): string {
        if (typeof value !== "string" || value.length > 4096)
            throw "a text of at most 4096 characters";
        return value.trim();
    }

    function readFormFactor(value: var): string {
        const name = String(value).trim().toLowerCase();
        if (!["", "desktop", "laptop", "tablet", "phone"].includes(name))
            throw "desktop, laptop, tablet or phone";
        return name;
    }

    function readMinutes(value: var): real {
        const text = String(value).trim().toLowerCase();
        const minutes = ["never", "off", "false"].includes(text) ? 0 : Number(/^(\d*\.?\d+) *(m|mins?|minutes?)?$/.exec(text)?.[1]);
        if (!(minutes <= 1440))
            throw "a number of minutes from 0 to 1440";
        return minutes;
    }

    function readPath(value: var): string {
        const text = readText(value).replace(/^(["'])(.*)\1$/, "$2");
        const path = /^file:\/\/\/([^%]|%[0-9a-f]{2})*$/i.test(text) ? decodeURIComponent(text.slice(7)) : text.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => home);
        if (path !== "" && !path.startsWith("/"))
            throw "a path that starts with / or ~/";
        return path;
    }

    // Writes the home folder as ~.
    function shorten(path: string): string {
        return path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
    }

    // The first read blocks, so that a part that is off never starts.
    Component.onCompleted: load()

    FileView {
        id: file

        property int error: FileViewError.Success

        path: root.path
        preload: false
        blockAllReads: true
        blockWrites: true
        watchChanges: true
        printErrors: false
        onFileChanged: root.load()
        onLoadFailed: error => file.error = error
    }
}
