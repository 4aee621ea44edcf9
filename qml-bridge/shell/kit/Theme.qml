pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"
import "../state"

// The design tokens. Text only uses pairs of colour roles whose contrast the service guarantees. The greys
// are fallbacks until the service first answers.
Singleton {
    // Background colours, from back to front.
    property color ground: Atmosphere.colors.surface ?? "#131315"
    property color panel: (Atmosphere.isLight ? Atmosphere.colors.surface_container_lowest : Atmosphere.colors.surface_container_low) ?? "#1b1b1e"
    property color card: (Atmosphere.isLight ? Atmosphere.colors.surface_container_low : Atmosphere.colors.surface_container_high) ?? "#2a2a2d"
    property color well: (Atmosphere.isLight ? Atmosphere.colors.surface_container : Atmosphere.colors.surface_container_lowest) ?? "#0e0e10"
    // Text colours that are readable on any of those backgrounds.
    property color ink: Atmosphere.colors.on_surface ?? "#e5e2e5"
    property color faint: Atmosphere.colors.on_surface_variant ?? "#c6c5ca"
    property color accent: Atmosphere.colors.primary ?? "#c6c5d0"
    property color muse: Atmosphere.colors.tertiary ?? "#d6c2cf"
    property color danger: Atmosphere.colors.error ?? "#ffb4ab"
    // The `accent` and `tonal` fills each have their own text colour.
    property color accentInk: Atmosphere.colors.on_primary ?? "#2f3038"
    property color tonal: Atmosphere.colors.secondary_container ?? "#45464f"
    property color tonalInk: Atmosphere.colors.on_secondary_container ?? "#e2e1ec"
    // For decoration only. Never use it behind text.
    property color glow: Atmosphere.colors.primary_container ?? "#5d5e6b"
    readonly property color line: Qt.alpha(ink, 0.1)
    // The border of anything that floats over the backdrop. It is opaque, so that the backdrop does not show
    // through.
    readonly property color edge: mix(panel, ink, 0.12)

    readonly property string family: Settings.font || installed(["Inter Variable", "Inter", "Adwaita Sans"], "sans-serif")
    readonly property string codeFamily: "monospace"
    readonly property int caption: 12
    readonly property int regular: Shell.isTouch ? 15 : 14
    readonly property int title: 17
    readonly property int headline: 22
    readonly property int display: 76

    readonly property int tight: 4
    readonly property int gap: 8
    readonly property int inset: 12
    readonly property int padding: 16
    readonly property int wide: 24
    // The minimum size of a control: `finger` for touch, and `target` for this device's input.
    readonly property int finger: 44
    readonly property int target: Shell.isTouch ? finger : 36
    readonly property int smallTarget: Shell.isTouch ? finger : 28
    // The height of a header, and of a tab.
    readonly property int band: 60
    // Layouts become compact below the width `narrow` or the height `low`.
    readonly property int narrow: 500
    readonly property int low: 300

    readonly property int smallRadius: 10
    readonly property int radius: 16
    readonly property int largeRadius: 24

    readonly property int quick: Settings.hasMotion ? 120 : 0
    readonly property int calm: Settings.hasMotion ? 220 : 0
    readonly property int slow: Settings.hasMotion ? 600 : 0

    function mix(from: color, to: color, share: real): color {
        return Qt.tint(from, Qt.alpha(to, share));
    }

    function installed(families: var, otherwise: string): string {
        const all = Qt.fontFamilies();
        return families.find(name => all.includes(name)) ?? otherwise;
    }

    component Fade: ColorAnimation {
        duration: Theme.slow
        easing.type: Easing.InOutQuad
    }

    Behavior on ground { Fade {} }
    Behavior on panel { Fade {} }
    Behavior on card { Fade {} }
    Behavior on well { Fade {} }
    Behavior on ink { Fade {} }
    Behavior on faint { Fade {} }
    Behavior on accent { Fade {} }
    Behavior on muse { Fade {} }
    Behavior on danger { Fade {} }
    Behavior on accentInk { Fade {} }
    Behavior on tonal { Fade {} }
    Behavior on tonalInk { Fade {} }
    Behavior on glow { Fade {} }
}
