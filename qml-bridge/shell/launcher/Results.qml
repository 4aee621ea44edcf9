import QtQuick
import Quickshell
import "../../Souveraine"
import "../controls"
import "../state"

// The launcher's rows for a text. Each has a `key`, a `kind` (reflex, app, window, page, session, memory or ask), a `title`,
// and perhaps a `heading` above it. The bridge does the matching and the ranking by use.
Scope {
    id: root

    required property string text
    // The apps to list first while there is no text.
    property var pinned: []
    readonly property var apps: [pinned, Apps.installed]
    readonly property bool hasAgent: text !== "" && Bridge.online && Agent.path !== "" && !Shell.mustHide
    // The shell's own pages, which a phone without the bar can reach only from here.
    readonly property var pages: [
        { key: "settings", title: "Shell settings", icon: "settings", subtitle: "Wallpaper, colours, model" },
        { key: "controls", title: "Quick settings", icon: "wifi", subtitle: "Wi-Fi, Bluetooth, sound" },
        { key: "notifications", title: "Notifications", icon: "bell", subtitle: "Do not disturb" },
        { key: "today", title: "Today", icon: "sun", subtitle: "Calendar, reminders, todos" }
    ].filter(it => Settings.isOn(it.key)).map(it => Object.assign(it, { kind: "page" }))
    readonly property var session: Session.actions.map(it => ({ key: it.id, kind: "session", title: it.title, icon: it.icon, subtitle: it.synonym }))
    readonly property var candidates: (Shell.mustHide ? [] : Apps.toplevels).map(windowRow).concat(pages, session)
    // The last answers are kept until the next arrive, so that rows do not flicker.
    property string reflex
    property var matches: []
    property var memories: []
    // The id of the request for matches, or 0 once it is answered, and the actions that wait for it.
    property int request: 0
    property var waiting: []
    readonly property var rows: [].concat(
        reflex !== "" ? [{ key: "reflex", kind: "reflex", icon: "bolt", title: Words.sentence(reflex) }] : [],
        matches,
        memories,
        hasAgent ? [{ key: "ask", kind: "ask", icon: "spark", title: `Ask ${Agent.name}`, heading: memories.length > 0 ? "Agent" : "" }] : [])

    // Runs `action` once the matches are those of the present text, so that a quick Enter cannot open an old one.
    function whenCurrent(action: var): void {
        if (request === 0)
            action();
        else
            waiting.push(action);
    }

    function match(): void {
        const others = candidates;
        Bridge.forget(request);
        request = Bridge.request({ type: "match", text: text, titles: others.map(it => `${it.title} ${it.app === undefined ? it.subtitle ?? "" : Apps.name(it.app)}`) }, found => {
            matches = text === "" ? allApps((found ?? []).map(it => it.app)) : (found ?? []).map(it => it.app ? appRow(it.app, "") : others[it.title]);
            request = 0;
            waiting.splice(0).forEach(action => action());
        });
    }

    function appRow(app: string, heading: string): var {
        return { key: `app ${app}`, kind: "app", app: app, title: Apps.name(app), heading: heading };
    }

    function windowRow(window: var): var {
        const app = Apps.appOf(window);
        return { key: String(window), kind: "window", app: app, window: window, title: Apps.title(window), subtitle: `${Apps.name(app)} window`.trim() };
    }

    function allApps(mostUsed: var): var {
        const used = mostUsed.filter(app => !pinned.includes(app));
        const rest = Apps.installed.map(it => it.id).filter(app => !pinned.includes(app) && !used.includes(app));
        const group = (heading, apps) => apps.map((app, index) => appRow(app, index === 0 ? heading : ""));
        return group("Pinned", pinned).concat(group("Often used", used), group(pinned.length + used.length > 0 ? "Other apps" : "", rest));
    }

    // The best passage of three files. Hits with an absolute path are outside memory, so its page cannot show them.
    function memoryRows(hits: var): var {
        const files = hits.filter((hit, index) => hit.path && !hit.path.startsWith("/") && hits.findIndex(it => it.path === hit.path) === index);
        return files.slice(0, 3).map((hit, index) => {
            const title = hit.text.slice(0, 300).replace(/[*`#|]+/g, "").replace(/\s+/g, " ").trim();
            return { key: hit.path, kind: "memory", icon: "book", title: title, subtitle: hit.path, heading: index === 0 ? "Memory" : "" };
        });
    }

    onTextChanged: {
        match();
        pause.restart();
    }
    onCandidatesChanged: text !== "" && match()
    onAppsChanged: match()
    Component.onDestruction: Bridge.forget(request)

    Query {
        method: "Agent1.FindReflex"
        args: [root.text]
        active: Launch.mayBeReflex(root.text)
        onValueChanged: root.reflex = active ? value ?? root.reflex : ""
        onActiveChanged: root.reflex = ""
    }

    // A search may need a model, so it waits for a pause in the typing.
    Timer {
        id: pause

        property string text

        interval: 200
        onTriggered: text = root.text
    }

    Query {
        method: "Agent1.Search"
        args: [pause.text, { limit: 40 }]
        active: root.hasAgent && Math.min(root.text.length, pause.text.length) > 2 && pause.text.length <= 100
        onValueChanged: root.memories = active && value ? root.memoryRows(value) : root.memories
        onActiveChanged: root.memories = active && value ? root.memoryRows(value) : []
    }
}
