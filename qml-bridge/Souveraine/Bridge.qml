pragma Singleton

import QtQuick
import Quickshell
import Quickshell.Io

// The shared connection to the service, through a `souveraine bridge` process. The service and the shell can
// start and restart in any order.
Singleton {
    id: root

    readonly property string program: "souveraine"
    readonly property string rootPath: "/org/souveraine"

    // Whether the service is reachable. If it is not, `trouble` says why.
    property bool online: false
    property string trouble: ""
    // Whether the bridge process is running. It can render Markdown even while the service is offline.
    property bool started: false
    // Every D-Bus property, by object path and then by interface.
    property var objects: ({})

    // The service sent a D-Bus signal. `name` is, for example, "Agent1.Text".
    signal received(path: string, name: string, args: var)
    // The service called a surface's method or asked for its state. `Surface` answers.
    signal asked(request: var)

    // The properties of an interface such as "Agent1", or an empty object.
    function properties(path: string, interfaceName: string): var {
        return objects[path]?.[link.prefix + interfaceName] ?? {};
    }

    // Calls a method such as "Agent1.Send". `done` gets the list of results, or null and an error message.
    function call(path: string, method: string, args: var, done: var): int {
        const [interfaceName, member] = method.split(".");
        return request({ type: "call", path: path, interface: link.prefix + interfaceName, method: member, args: args }, done);
    }

    // Calls a method whose result is not needed. `done` gets the reason for a failure or a refusal, or "".
    function act(path: string, method: string, args: var, done: var): void {
        call(path, method, args, (result, error) => {
            const outcome = result?.[0];
            done?.(["refused", "failed"].includes(outcome?.status) ? outcome.reason ?? outcome.status : error);
        });
    }

    // Sends the bridge a request that expects a reply, and returns the request's id. If the bridge replies with an
    // error, `done` also gets its D-Bus name.
    function request(line: var, done: var): int {
        if (!started) {
            done?.(null, trouble || "Not connected yet.");
            return 0;
        }
        line.id = ++link.lastId;
        const json = JSON.stringify(line);
        if (link.isTooLong(json)) {
            done?.(null, "It is larger than 64 MiB.");
            return 0;
        }
        link.waiting[line.id] = done;
        process.write(json + "\n");
        return line.id;
    }

    // Discards the `done` callback of a call. Use it when the caller is destroyed before the reply arrives.
    function forget(id: int): void {
        delete link.waiting[id];
    }

    // Starts the service through systemd, or directly if that fails.
    function startService(): void {
        Quickshell.execDetached(["sh", "-c", 'systemctl --user start souveraine || exec "$0" server', program]);
        // Reset the backoff. If the bridge has exited too, its next restart could be a long way off.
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

        // The bridge exits at a line of over 64 MiB. A character outside ASCII takes up to three bytes.
        function isTooLong(json: string): bool {
            const limit = 64 << 20;
            return json.length * 3 > limit && json.length + 2 * json.replace(/[ -~]+/g, "").length > limit;
        }

        function read(line: var): void {
            if (line.type === "online") {
                retry.interval = firstRetry;
                // Toggle `online`, so that listeners reload even after a restart that was too quick to
                // notice.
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
                done?.(line.result ?? null, line.error ?? "", line.name);
            } else if (line.type === "signal") {
                handleSignal(line);
            } else {
                root.asked(line);
            }
        }

        function handleSignal(line: var): void {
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

        // Copies every object on the path to the change, because bindings do not notice in-place mutation.
        function change(path: string, name: string, changes: var): void {
            const interfaces = Object.assign({}, root.objects[path]);
            interfaces[name] = changes ? Object.assign({}, interfaces[name], changes) : undefined;
            root.objects = Object.assign({}, root.objects, {
                [path]: interfaces
            });
        }

        function handleExit(): void {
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
                link.handleExit();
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
