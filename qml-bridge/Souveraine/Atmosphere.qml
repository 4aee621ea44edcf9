pragma Singleton

import Quickshell

// The colours that the agent has chosen. They stay while the service is away.
Singleton {
    readonly property string name: Bridge.properties(Bridge.rootPath, "Atmosphere1").Name ?? ""
    readonly property bool isLight: Bridge.properties(Bridge.rootPath, "Atmosphere1").Scheme === "light"
    // "#rrggbb" by Material role, such as `colors.on_surface`. Empty until the service first answers.
    readonly property var colors: Bridge.properties(Bridge.rootPath, "Atmosphere1").Colors ?? ({})

    // Changes to a preset, or to a palette made from "#RRGGBB".
    function set(name: string, done: var): void {
        Bridge.act(Bridge.rootPath, "Atmosphere1.Set", [name, {}], done);
    }
}
