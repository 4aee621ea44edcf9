import Quickshell
import "../../Souveraine"
import "../state"

// Lets the agent change the wallpaper. The lock screen shows it too, so the agent is offered only the folders
// of wallpapers. A picture that the user chose is called "own", and its path is never told.
Surface {
    readonly property int maxListed: 200
    readonly property bool isAgents: Wallpapers.path === saved.values.agents

    function set(picture: string): var {
        const own = isAgents ? saved.values.own : Wallpapers.path;
        return Wallpapers.list(false).then(paths => {
            // A file that exists elsewhere gets the same answer as one that does not exist.
            if (!paths.includes(picture) && picture !== "none" && !(picture === "own" && own))
                throw "that is not a picture of wallpaper.list";
            const failure = Wallpapers.choose(picture === "own" ? own : picture === "none" ? "" : picture);
            if (failure !== "")
                throw failure;
            saved.change({ own: own, agents: picture === "own" ? null : Wallpapers.path });
        });
    }

    manifest: ({
        surface: "wallpaper",
        summary: "The picture behind the windows",
        outside_text: true,
        methods: {
            list: { summary: "The pictures to choose from", effect: "read" },
            set: {
                summary: "Change the wallpaper",
                parameters: [{ name: "picture", type: "string", summary: "A path from list, none for the drawn hills, or own for the user's own choice" }],
                effect: "reversible",
                expect: { at: "/picture", equals: "$picture" },
                undo: { method: "set", arguments: { picture: "$before/picture" } }
            }
        }
    })
    methods: ({
        list: () => Wallpapers.list(false).then(paths => ({ paths: paths.slice(0, maxListed), left_out: Math.max(0, paths.length - maxListed) })),
        set: args => set(args.picture)
    })
    state: ({ picture: Wallpapers.path === "" ? "none" : isAgents ? Settings.shorten(Wallpapers.path) : "own", is_broken: Wallpapers.fault !== "" })

    StateFile {
        id: saved

        path: Quickshell.statePath("wallpaper.json")
    }
}
