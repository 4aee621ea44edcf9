pragma Singleton

import QtQuick
import Quickshell
import "../../Souveraine"

// The problem that stops the agent from answering, if there is one, and how to fix it.
Singleton {
    id: root

    readonly property bool exists: found !== null
    // The problem, or null. It has an `icon`, a `title`, a `text`, an optional `command` to suggest, and a
    // `remedy`, which is the label of the button that calls `mend`.
    readonly property var found: {
        if (!Bridge.online)
            return Bridge.trouble === "" ? null : { icon: "power", title: "The agent is away", text: `${Bridge.trouble} The panel reconnects by itself.`, remedy: "Start it", command: "souveraine doctor" };
        if (Agent.path === "")
            return { icon: "talk", title: "No such agent", text: `No agent is called “${Agent.wanted}”.`, remedy: "Use the default" };
        if (!model || model.health === "live" || Agent.busy)
            return null;
        if (Vitals.network === "none" || Vitals.network === "limited")
            return { icon: "none", title: "No network", text: "The model is out of reach until you are back online. A local one needs no network.", remedy: "Try again", command: "souveraine model install" };
        return { icon: "chip", title: "No model to think with", text: Words.sentence(model.detail.replace(/`(.*?)`/g, "“$1”")), remedy: "Try again", command: "souveraine init" };
    }
    readonly property var model: status.value?.neighbours.find(neighbour => neighbour.name === "model")

    function mend(): void {
        if (!Bridge.online)
            Bridge.startService();
        else if (Agent.path === "")
            Agent.wanted = "";
        else
            status.renew();
    }

    // This call contacts the model server. So it runs only while the conversation is showing, and is repeated
    // only after an event that may have changed the result.
    Query {
        id: status

        readonly property string network: Vitals.network

        method: "Service1.Status"
        args: [Bridge.properties(Agent.path, "Agent1").Id ?? ""]
        active: Shell.isShowing("conversation")
        renewOn: ["Service1.Reloaded"]
        onNetworkChanged: renew()
    }

    Connections {
        function onReceived(path: string, name: string, args: var): void {
            if (name === "Agent1.Finished" && (args[1] === "failed" || root.model?.health !== "live"))
                status.renew();
        }

        target: Bridge
    }
}
