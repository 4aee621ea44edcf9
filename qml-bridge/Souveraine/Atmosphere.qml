pragma Singleton

import Quickshell

// The colours that the agent has chosen. They stay while the service is away.
Singleton {
    readonly property string name: Bridge.properties(Bridge.rootPath, "Atmosphere1").Name ?? ""
    // "#rrggbb" by Material role, such as `colors.on_surface`. Empty until the service first answers.
    readonly property var colors: Bridge.properties(Bridge.rootPath, "Atmosphere1").Colors ?? ({})

    // Changes to a preset, or to a palette made from "#RRGGBB".
    function set(name: string): void {
        Bridge.call(Bridge.rootPath, "Atmosphere1", "Set", [name, {}], null);
    }
}
