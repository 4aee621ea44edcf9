pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// The one link to the service, through `souveraine bridge`. Either side may start first or restart.
Singleton {
    id: root

    readonly property string program: "souveraine"
    readonly property string rootPath: "/org/souveraine"

    // Whether the service is there, and if not, why.
    property bool online: false
    property string trouble: ""
    // Whether the bridge process runs. It renders Markdown also while the service is away.
    property bool started: false
    // Every D-Bus property, by object path and then by interface.
    property var objects: ({})

    // A signal of the service, by a name such as "Agent1.Text".
    signal received(path: string, name: string, args: var)
    // A call for a surface, which `Surface` answers.
    signal asked(request: var)

    // The properties of an interface such as "Agent1", or an empty object.
    function properties(path: string, interfaceName: string): var {
        return objects[path]?.[link.prefix + interfaceName] ?? {};
    }

    // Calls a method such as "Agent1.Send". `done` gets the list of results, or null and an error's text.
    function call(path: string, method: string, args: var, done: var): int {
        const [interfaceName, member] = method.split(".");
        return request({ type: "call", path: path, interface: link.prefix + interfaceName, method: member, args: args }, done);
    }

    // Calls a method for its effect. `done` gets why it failed or was refused, or "".
    function act(path: string, method: string, args: var, done: var): void {
        call(path, method, args, (result, error) => {
            const outcome = result?.[0];
            done?.(["refused", "failed"].includes(outcome?.status) ? outcome.reason ?? outcome.status : error);
        });
    }

    // Sends a line that gets a reply, and returns its id.
    function request(line: var, done: var): int {
        if (!started) {
            done?.(null, trouble || "Not connected yet.");
            return 0;
        }
        line.id = ++link.lastId;
        link.waiting[line.id] = done;
        write(line);
        return line.id;
    }

    // Drops the `done` of a call, for a caller that goes before the reply comes.
    function forget(id: int): void {
        delete link.waiting[id];
    }

    // Starts the service: as systemd's unit if there is one, and else on its own.
    function startService(): void {
        Quickshell.execDetached(["sh", "-c", 'systemctl --user start souveraine || exec "$0" server', program]);
        // If the bridge has ended too, its next try may be far off.
        retry.interval = link.firstRetry;
    }

    function write(line: var): void {
        process.write(JSON.stringify(line) + "\n");
    }

    QtObject {
        id: link

        readonly property string prefix: "org.souveraine."
        readonly property int firstRetry: 200
        property int lastId: 0
        property var waiting: ({})

        function read(line: var): void {
            if (line.type === "online") {
                retry.interval = firstRetry;
                // Whoever follows `online` must start over, also after a very quick restart.
                root.online = false;
                root.objects = line.objects;
                root.trouble = "";
                root.online = true;
            } else if (line.type === "offline") {
                root.trouble = line.reason;
                root.online = false;
            } else if (line.type === "reply") {
                const done = waiting[line.id];
                delete waiting[line.id];
                done?.(line.result ?? null, line.error ?? "");
            } else if (line.type === "signal") {
                hear(line);
            } else {
                root.asked(line);
            }
        }

        function hear(line: var): void {
            const [subject, changes] = line.args;
            if (line.name === "PropertiesChanged")
                change(line.path, subject, changes);
            else if (line.name === "InterfacesAdded")
                Object.keys(changes).forEach(name => change(subject, name, changes[name]));
            else if (line.name === "InterfacesRemoved")
                changes.forEach(name => change(subject, name, null));
            else
                root.received(line.path, `${line.interface.replace(prefix, "")}.${line.name}`, line.args);
        }

        // Replaces each object on the way, since bindings notice nothing else.
        function change(path: string, name: string, changes: var): void {
            const interfaces = Object.assign({}, root.objects[path]);
            interfaces[name] = changes ? Object.assign({}, interfaces[name], changes) : undefined;
            root.objects = Object.assign({}, root.objects, {
                [path]: interfaces
            });
        }

        function lose(): void {
            const unanswered = Object.values(waiting);
            waiting = {};
            root.started = false;
            root.online = false;
            root.trouble = root.trouble || `\`${root.program} bridge\` is not running.`;
            unanswered.forEach(done => done?.(null, root.trouble));
            retry.start();
        }
    }

    Process {
        id: process

        command: [root.program, "bridge"]
        running: true
        stdinEnabled: true
        stdout: SplitParser {
            onRead: line => link.read(JSON.parse(line))
        }
        onStarted: root.started = true
        onRunningChanged: {
            if (!running)
                link.lose();
        }
    }

    Timer {
        id: retry

        interval: link.firstRetry
        onTriggered: {
            interval = Math.min(interval * 2, 30000);
            process.running = true;
        }
    }
}
