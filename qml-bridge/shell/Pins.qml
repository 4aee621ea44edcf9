import QtQuick
import Quickshell
import Quickshell.Io
import "../Souveraine"

// The pinned apps: saved here, and offered to the agent as the surface "dock".
Scope {
    id: root

    // Desktop ids.
    property var apps: []

    function pin(app: string): void {
        if (!apps.includes(app))
            save(apps.concat([app]));
    }

    function unpin(app: string): void {
        save(apps.filter(pinned => pinned !== app));
    }

    function save(changed: var): void {
        file.failure = "";
        file.setText(changed.map(app => app + "\n").join(""));
        if (file.failure !== "")
            throw `the pins cannot be saved: ${file.failure}`;
        apps = changed;
    }

    Component.onCompleted: apps = file.text().split("\n").map(line => line.trim()).filter(line => line !== "")

    FileView {
        id: file

        property string failure

        path: Quickshell.statePath("pins")
        blockLoading: true
        blockWrites: true
        printErrors: false
        onSaveFailed: error => failure = FileViewError.toString(error)
    }

    Surface {
        // What `pin` and `unpin` declare, given how the state shows it and which method undoes it.
        function method(summary: string, test: string, inverse: string): var {
            return {
                summary: summary,
                parameters: [{ name: "app", type: "app" }],
                effect: "reversible",
                expect: { at: "/pinned", [test]: "$app" },
                undo: { method: inverse, arguments: { app: "$app" } }
            };
        }

        manifest: ({
            surface: "dock",
            summary: "The row of pinned apps",
            methods: {
                pin: method("Pin an app", "contains", "unpin"),
                unpin: method("Unpin an app", "lacks", "pin")
            }
        })
        methods: ({
            pin: args => root.pin(args.app),
            unpin: args => root.unpin(args.app)
        })
        state: ({ pinned: root.apps })
    }
}
