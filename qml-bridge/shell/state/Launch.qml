pragma Singleton

import Quickshell
import "../../Souveraine"

// What Enter does in the launcher. It is a singleton because the launcher may close before the service answers.
Singleton {
    property bool isWaiting: false

    function mayBeReflex(text: string): bool {
        const wanted = text.trim().toLowerCase();
        return wanted !== "" && Bridge.online && Agent.path !== "" && !Apps.installed.some(it => it.name.toLowerCase() === wanted);
    }

    // Runs the reflex that `text` matches, or else starts `app`, which may be empty.
    function enter(text: string, app: string): void {
        if (!mayBeReflex(text)) {
            start(app);
        } else if (!isWaiting) {
            isWaiting = true;
            Bridge.call(Agent.path, "Agent1.Reflex", [text.trim()], (result, error) => finish(result?.[0], error, app));
        }
    }

    function finish(reflex: var, error: string, app: string): void {
        const isOpen = Shell.isShowing("apps");
        isWaiting = false;
        if (reflex?.matched) {
            if (isOpen)
                Shell.close();
            Flash.show("check", reflex.reply, !reflex.done);
        } else if (isOpen && app !== "") {
            start(app);
        } else if (error) {
            Flash.show("", Words.sentence(error), true);
        }
    }

    function start(app: string): void {
        if (app === "")
            return;
        Apps.activate(app);
        Shell.close();
    }
}
