pragma Singleton

import QtQuick
import Quickshell
import "../Souveraine"

// The shell's design tokens. The greys stand in until the service first answers.
Singleton {
    property color backdrop: Atmosphere.colors.surface ?? "#131315"
    property color glow: Atmosphere.colors.on_primary ?? "#2c2c33"
    property color panel: Atmosphere.colors.surface_container_low ?? "#1b1b1e"
    property color raised: Atmosphere.colors.surface_container_high ?? "#2a2a2d"
    property color outline: Atmosphere.colors.outline_variant ?? "#46464b"
    property color ink: Atmosphere.colors.on_surface ?? "#e5e2e5"
    property color faint: Atmosphere.colors.on_surface_variant ?? "#c6c5ca"
    property color accent: Atmosphere.colors.primary ?? "#c6c5d0"
    property color accentInk: Atmosphere.colors.on_primary ?? "#2f3038"
    property color bubble: Atmosphere.colors.secondary_container ?? "#45464f"
    property color bubbleInk: Atmosphere.colors.on_secondary_container ?? "#e2e1ec"
    readonly property color danger: Atmosphere.colors.error ?? "#ffb4ab"

    readonly property int small: 12
    readonly property int regular: 14
    readonly property int large: 18

    readonly property int gap: 8
    readonly property int padding: 16
    readonly property int radius: 14
    // The smallest thing to press.
    readonly property int target: 44

    component Fade: ColorAnimation {
        duration: 400
    }

    Behavior on backdrop { Fade {} }
    Behavior on glow { Fade {} }
    Behavior on panel { Fade {} }
    Behavior on raised { Fade {} }
    Behavior on outline { Fade {} }
    Behavior on ink { Fade {} }
    Behavior on faint { Fade {} }
    Behavior on accent { Fade {} }
    Behavior on accentInk { Fade {} }
    Behavior on bubble { Fade {} }
    Behavior on bubbleInk { Fade {} }
}
