pragma Singleton

import Quickshell
import "../../Souveraine"
import "../controls"
import "../state"

// What the launcher's rows do. It is a singleton because the launcher may close before the service answers.
Singleton {
    readonly property var appNames: new Set(Apps.installed.map(it => it.name.toLowerCase()))
    property bool isWaiting: false

    function mayBeReflex(text: string): bool {
        return text !== "" && Bridge.online && Agent.path !== "" && !appNames.has(text.toLowerCase());
    }

    // Runs the reflex that `text` matches, or else opens `row`, if there is one.
    function enter(text: string, row: var): void {
        if (!mayBeReflex(text)) {
            open(row, text);
        } else if (!isWaiting) {
            isWaiting = true;
            Bridge.call(Agent.path, "Agent1.Reflex", [text], (result, error) => finish(result?.[0], error, row));
        }
    }

    function finish(reflex: var, error: string, row: var): void {
        const isOpen = Shell.isShowing("apps");
        isWaiting = false;
        if (reflex?.matched) {
            if (isOpen)
                Shell.close();
            Flash.show("check", reflex.reply, !reflex.done);
        } else if (isOpen && row) {
            open(row, "");
        } else if (error) {
            Flash.show("", Words.sentence(error), true);
        }
    }

    // `row` is one of the rows that `Results` has for `text`.
    function open(row: var, text: string): void {
        // The launcher still gets keys and clicks while it slides out.
        if (!row || !Shell.isShowing("apps"))
            return;
        if (row.kind === "reflex") {
            enter(text, null);
        } else if (row.kind === "ask") {
            ask(text);
        } else if (row.kind === "page") {
            Shell.open(row.key, null);
        } else if (row.kind === "session") {
            Session.ask(Session.actions.find(it => it.id === row.key));
        } else if (row.kind === "memory") {
            Shell.soughtFile = row.key;
            Shell.open("memory", null);
        } else {
            if (row.isNew)
                Apps.launch(row.app);
            else if (row.kind === "window")
                Apps.focusWindow(row.window);
            else
                Apps.activate(row.app);
            Shell.close();
        }
    }

    // Sends the text without the draft and its attachments. If that fails, the text joins the draft.
    function ask(text: string): void {
        Shell.open("conversation", null);
        Agent.send(text, error => {
            if (!error)
                return;
            Shell.complain(`Not sent. ${Words.sentence(error)}`);
            Draft.text = [text, Draft.text].filter(part => part !== "").join("\n");
        }, []);
    }
}
