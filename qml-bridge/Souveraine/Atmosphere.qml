pragma Singleton

import Quickshell

// The colour theme that the agent has chosen. It keeps its last value while the service is offline.
Singleton {
    readonly property string name: Bridge.properties(Bridge.rootPath, "Atmosphere1").Name ?? ""
    readonly property bool isLight: Bridge.properties(Bridge.rootPath, "Atmosphere1").Scheme === "light"
    // "#rrggbb" by Material role, such as `colors.on_surface`. Empty until the service first answers.
    readonly property var colors: Bridge.properties(Bridge.rootPath, "Atmosphere1").Colors ?? ({})

    // Switches the theme. `name` is a preset, or a colour "#RRGGBB" from which a palette is generated.
    function set(name: string, done: var): void {
        Bridge.act(Bridge.rootPath, "Atmosphere1.Set", [name, {}], done);
    }
}
