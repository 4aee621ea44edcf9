import QtQuick
import Quickshell
import Quickshell.Io
import "../../Souveraine"
import "../state"

// How much each app has been used lately. A use adds 1 to its score, and scores halve in two weeks.
Scope {
    id: root

    readonly property real halfLife: 14 * 24 * 3600 * 1000
    readonly property int maxApps: 100
    // Pairs of a desktop id and its score as of `time`, the highest first.
    property var scores: []
    property real time: 0

    // The present scores by desktop id, the highest first.
    function current(): var {
        const decay = Math.pow(0.5, Math.max(0, Date.now() - time) / halfLife);
        return new Map(scores.map(([app, score]) => [app, score * decay]).filter(([, score]) => score >= 0.05));
    }

    function record(app: string): void {
        const all = current();
        all.set(app, (all.get(app) ?? 0) + 1);
        save(Array.from(all).sort((a, b) => b[1] - a[1]).slice(0, maxApps));
    }

    function save(changed: var): void {
        scores = changed;
        time = Date.now();
        file.hasFailed = false;
        file.setText(JSON.stringify({ time: time, scores: scores }) + "\n");
    }

    function forget(): void {
        save([]);
        if (file.hasFailed)
            throw `${file.path} cannot be written`;
    }

    Component.onCompleted: {
        try {
            const saved = JSON.parse(file.text());
            scores = saved.scores.filter(pair => typeof pair?.[0] === "string" && Number.isFinite(pair[1])).slice(0, maxApps);
            time = Number(saved.time) || 0;
        } catch (error) {
            // The file is missing or damaged. Use will build the ranking again.
        }
    }

    FileView {
        id: file

        property bool hasFailed: false

        path: Quickshell.statePath("ranking.json")
        blockLoading: true
        blockWrites: true
        printErrors: false
        onSaveFailed: hasFailed = true
    }

    Connections {
        function onUsed(app: string): void {
            root.record(app);
        }

        target: Apps
    }

    Surface {
        manifest: ({
            surface: "launcher",
            summary: "How the launcher ranks apps by use",
            methods: {
                most_used: { summary: "List the apps that were used most lately", effect: "disruptive", only_reads: true },
                forget: { summary: "Forget which apps were used", effect: "disruptive", expect: { at: "/ranked", equals: 0 } }
            }
        })
        methods: ({ most_used: () => Array.from(root.current().keys()).slice(0, 10), forget: () => root.forget() })
        state: ({ ranked: root.scores.length })
    }
}
