import QtQuick
import "../../Souveraine"
import "../state"

// Chooses the model through `souveraine model`, which works without the service.
Picker {
    id: root

    // A server need not list its models. The service's status names the one in use all the same.
    property string primary: status.value?.neighbours.find(it => it.name === "model" && it.health === "live")?.detail.split(" ")[0] ?? ""
    // An agent that has its own model ignores the primary one, so the choice is then for that agent.
    readonly property string own: description.value?.model ?? ""

    // Shows what the command warns of, and calls `done` with its output if it succeeds while this page is open.
    function run(words: var, done: var): void {
        Programs.run([Bridge.program, "--json"].concat(words)).then(ended => {
            if (root)
                warning = Words.cut(ended.errors.replace(/^(warning|error): /gm, "").replace(/:? *<(!doctype|html).*/gi, "").replace(/^[\s<].*\n?/gm, ""));
            if (root && ended.isOk)
                done(ended.output);
        });
    }

    title: "Model"
    subtitle: own !== "" ? `${Agent.name} has its own: ${own}` : primary || (warning ? "" : "To set one up, run “souveraine init”")
    placeholder: "Find a model"
    chosen: own || primary
    names: chosen === "" ? [] : [chosen]
    onPicked: name => run((own !== "" ? ["--agent", description.value.id] : []).concat("model", "use", "--", name), () => own !== "" ? description.renew() : primary = name)
    Component.onCompleted: run(["model", "list"], output => {
        names = JSON.parse(output).map(it => it.name);
        primary = JSON.parse(output).find(it => it.is_primary)?.name ?? "";
    })

    Query { id: status; method: "Service1.Status"; args: [""]; active: root.warning !== "" }

    Query {
        id: description

        method: "Agent1.Describe"
    }
}
