//@ pragma ShellId souveraine

pragma ComponentBehavior: Bound

import Quickshell
import "shell"
import "shell/consent"
import "shell/desk"
import "shell/kit"
import "shell/panel"
import "shell/state"
import "shell/voice"

ShellRoot {
    LazyLoader {
        active: !Shell.isGuest

        Desk {}
    }

    SheetLoader {
        id: panel

        name: "panel"
        sheet: Panel {
            reveal: panel.reveal
        }
    }

    Overlay {}

    ConsentPrompt {}

    Remote {}
}
