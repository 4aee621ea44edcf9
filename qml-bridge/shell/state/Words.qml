pragma Singleton

import QtQuick
import Quickshell

// Formats times and actions for display.
Singleton {
    // An icon and an optional title, keyed by the method's full name or by the part before its dot.
    readonly property var labels: ({
        "agent": ["talk", "Consult another agent"],
        "apps": ["apps"],
        "apps.close": ["apps", "Close an app"],
        "apps.focus": ["apps", "Switch to an app"],
        "apps.launch": ["apps", "Start an app"],
        "atmosphere": ["drop", "Change the atmosphere"],
        "bash": ["terminal", "Run a command"],
        "bluetooth": ["bluetooth"],
        "body": ["pulse", "Sense the device"],
        "dock.autohide": ["pin", "Hide or show the dock"],
        "dock.move": ["pin", "Move on the dock"],
        "dock.pin": ["pin", "Pin to the dock"],
        "dock.unpin": ["pin", "Unpin from the dock"],
        "edit": ["file", "Edit a file"],
        "glob": ["search", "Find files"],
        "grep": ["search", "Search in files"],
        "inbox": ["spark", "Note a thought"],
        "list_dir": ["file", "List a folder"],
        "memory": ["book"],
        "memory.append": ["book", "Remember"],
        "memory.compact": ["book", "Make room"],
        "memory.delete": ["book", "Delete a memory"],
        "memory.read": ["book", "Recall"],
        "memory.revert": ["book", "Revert a memory"],
        "memory.search": ["search", "Search memory"],
        "memory.write": ["book", "Write a memory"],
        "notifications": ["bell"],
        "notifications.list": ["bell", "Read your notifications"],
        "parts": ["settings", "Change the shell"],
        "quiet": ["moon", "Do not disturb"],
        "read": ["file", "Read a file"],
        "schedule": ["bell"],
        "schedule.cancel": ["bell", "Cancel a reminder"],
        "schedule.remind": ["bell", "Set a reminder"],
        "skill": ["book", "Read a skill"],
        "sound": ["speaker", "Choose the sound output"],
        "subagent": ["talk", "Hand work on"],
        "todo": ["check"],
        "todo.add": ["check", "Add a todo"],
        "todo.mark": ["check", "Mark a todo"],
        "wallpaper": ["picture"],
        "wallpaper.list": ["picture", "List the wallpapers"],
        "wallpaper.set": ["picture", "Change the wallpaper"],
        "web.fetch": ["globe", "Read a web page"],
        "wifi": ["wifi"],
        "workspaces": ["windows", "Go to a workspace"],
        "write": ["file", "Write a file"]
    })

    function icon(method: string): string {
        return labelOf(method)?.[0] ?? "bolt";
    }

    function title(method: string): string {
        return labelOf(method)?.[1] ?? sentence(method.replace(".", ": ").replace(/_/g, " "));
    }

    function labelOf(method: string): var {
        return [method, method.split(".")[0]].map(key => labels[key]).find(Array.isArray);
    }

    // The values of a call's arguments on one line, without those that the title already shows.
    function gist(method: string, args: var): string {
        if (typeof args === "string") {
            try {
                args = JSON.parse(args);
            } catch (error) {
                return args;
            }
        }
        const inner = args?.method === method ? args.args : args;
        const isShown = key => key !== "command" || !method.endsWith(`.${inner[key]}`);
        const words = (value, key) => value === true ? key : value === false ? "" : typeof value === "object" ? JSON.stringify(value) : String(value);
        const values = Object.keys(inner ?? {}).filter(isShown).map(key => words(inner[key], key));
        return values.filter(value => value !== "" && value !== "-1").join(" · ").replace(/\s+/g, " ").slice(0, 300);
    }

    // The display name of the source of a thought or an action.
    function origin(source: string): string {
        return source === "souveraine-subconscious" ? "the subconscious" : source;
    }

    function sentence(text: string): string {
        return text.charAt(0).toUpperCase() + text.slice(1);
    }

    // Shortens a text that can be as long as a file. Qt lays out all of a text at once.
    function cut(text: string): string {
        return cutTo(text, 4000);
    }

    function cutTo(text: string, limit: int): string {
        return text.length > limit ? `${text.slice(0, limit).replace(/[\ud800-\udbff]$/, "")}\n… and ${text.length - limit} more characters` : text;
    }

    function clock(time: date): string {
        return Qt.formatTime(time, /a/i.test(Qt.locale().timeFormat(Locale.ShortFormat)) ? "h:mm AP" : "HH:mm");
    }

    // Parses the service's RFC 3339 time. Date cannot read nanoseconds, so they are cut to milliseconds.
    function parse(time: string): date {
        return new Date(time.replace(/(\.\d{3})\d+/, "$1"));
    }

    // Days from today: -1 is yesterday.
    function days(time: string): int {
        const midnight = date => new Date(date.getFullYear(), date.getMonth(), date.getDate());
        return Math.round((midnight(parse(time)) - midnight(Vitals.now)) / 86400000);
    }

    function when(time: string): string {
        const date = parse(time), offset = days(time);
        if (Math.abs(offset) > 6)
            return Qt.locale().toString(date, date.getFullYear() === Vitals.now.getFullYear() ? "d MMM" : "d MMM yyyy");
        return `${["Yesterday", "", "Tomorrow"][offset + 1] ?? Qt.locale().toString(date, "dddd")} ${clock(date)}`.trim();
    }

    function duration(seconds: real): string {
        const minutes = Math.round(seconds / 60);
        return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
    }
}
