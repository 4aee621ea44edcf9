import QtQuick
import Quickshell
import "../../Souveraine"
import "../state"

// The launcher's rows for a text. Each has a `key`, a `kind` (reflex, app, window, page, memory or ask), a `title`,
// and perhaps a `heading` above it.
Scope {
    id: root

    required property string text
    // From `Ranking.current`.
    property var scores: new Map()
    // From `Fuzzy.target`, for each of `Apps.installed`.
    property var targets: []
    // The apps to list first while there is no text.
    property var pinned: []

    readonly property int maxLength: 100
    readonly property int maxMatches: 30
    readonly property int maxMemories: 3
    // The shell's own pages, which a phone without the bar can reach only from here.
    readonly property var pages: [
        { page: "settings", title: "Shell settings", icon: "settings" },
        { page: "controls", title: "Quick settings", icon: "wifi" },
        { page: "notifications", title: "Notifications", icon: "bell" },
        { page: "today", title: "Today", icon: "sun" },
        { page: "body", title: "Body", icon: "pulse" },
        { page: "memory", title: "Memory", icon: "book" }
    ].filter(it => Settings.isOn(it.page))
    readonly property var typed: text.length > maxLength ? [] : Fuzzy.words(text)
    readonly property bool hasAgent: text !== "" && Bridge.online && Agent.path !== "" && !Shell.mustHide
    // The last answers are kept until the next arrive, so that rows do not flicker.
    property string reflex
    property var memories: []

    readonly property var apps: text === "" ? allApps() : matchingApps()
    readonly property var matches: text === "" ? apps : apps.concat(matchingWindows(), matchingPages()).sort(byScore).slice(0, maxMatches)
    readonly property var rows: [].concat(
        reflex !== "" ? [{ key: "reflex", kind: "reflex", icon: "bolt", title: Words.sentence(reflex) }] : [],
        matches,
        memories,
        hasAgent ? [{ key: "ask", kind: "ask", heading: memories.length > 0 ? "Agent" : "", icon: "spark", title: `Ask ${Agent.name}` }] : [])

    function byScore(a: var, b: var): real {
        return b.score - a.score || a.title.length - b.title.length || a.key.localeCompare(b.key);
    }

    function appRow(app: string, more: var): var {
        return Object.assign({ key: `app ${app}`, kind: "app", app: app, title: Apps.name(app) }, more);
    }

    function allApps(): var {
        const used = Array.from(scores.keys()).filter(app => Apps.entry(app) && !pinned.includes(app)).slice(0, 5);
        const rest = Apps.installed.map(it => it.id).filter(app => !pinned.includes(app) && !used.includes(app));
        const group = (heading, ids) => ids.map((app, index) => appRow(app, { heading: index === 0 ? heading : "" }));
        return group("Pinned", pinned).concat(group("Often used", used), group(pinned.length + used.length > 0 ? "Other apps" : "", rest));
    }

    function matchingApps(): var {
        const found = [];
        targets.forEach(target => {
            const score = Fuzzy.score(typed, target);
            const use = scores.get(target.app) ?? 0;
            // Use adds up to 30, which lifts an app over a somewhat better match, but never over an exact name.
            if (score > 0)
                found.push(appRow(target.app, { score: score + 30 * use / (use + 3) }));
        });
        return found.sort(byScore).slice(0, maxMatches);
    }

    // A title counts for less than an app's name, since it has many words that nobody chose.
    function matchingWindows(): var {
        return (Shell.mustHide ? [] : Apps.toplevels).map(window => {
            const [app, title] = [Apps.appOf(window), window.title.slice(0, 200)];
            const score = Math.min(80, Fuzzy.score(typed, Fuzzy.target(title, Apps.name(app)))) / 2;
            return { key: String(window), kind: "window", app: app, window: window, title: title || Apps.name(app), score: score };
        }).filter(row => row.score >= 15);
    }

    function matchingPages(): var {
        const score = page => Math.min(80, Fuzzy.score(typed, Fuzzy.target(page.title, ""))) / 2;
        return pages.map(it => Object.assign({ key: `page ${it.page}`, kind: "page", score: score(it) }, it)).filter(row => row.score >= 15);
    }

    // The best passage of each file. Hits with an absolute path are outside memory, so its page cannot show them.
    function memoryRows(hits: var): var {
        const files = hits.filter((hit, index) => hit.path && !hit.path.startsWith("/") && hits.findIndex(it => it.path === hit.path) === index);
        return files.slice(0, maxMemories).map((hit, index) => ({
            key: `memory ${hit.path}`,
            kind: "memory",
            icon: "book",
            heading: index === 0 ? "Memory" : "",
            path: hit.path,
            title: hit.text.slice(0, 300).replace(/[*`#|]+/g, "").replace(/\s+/g, " ").trim()
        }));
    }

    onTextChanged: pause.restart()

    Query {
        path: Agent.path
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
        id: search

        path: Agent.path
        method: "Agent1.Search"
        args: [pause.text, { limit: 40 }]
        active: root.hasAgent && root.text.length > 2 && pause.text.length > 2 && pause.text.length <= root.maxLength
        onValueChanged: root.memories = active && value ? root.memoryRows(value) : root.memories
        onActiveChanged: root.memories = active && value ? root.memoryRows(value) : []
    }
}
