import QtQuick
import Quickshell

// Registers methods that the agent can call, and registers them again whenever the service reconnects.
Scope {
    id: root

    // The description of the surface. See docs/surfaces.md for the format.
    required property var manifest
    // A function for each method of the manifest. It gets the validated arguments as an object, and may
    // return a result or a Promise. To refuse the call, throw the reason.
    required property var methods
    // The surface's current state. The service checks each method's `expect` against it.
    property var state: ({})
    readonly property bool isOnline: Bridge.online

    function offer(): void {
        if (!Bridge.online)
            return;
        Bridge.request({
            type: "provide",
            manifest: manifest
        }, (result, error, name) => {
            // A call that was cut off can fail before the service is known to be gone. It is made again later.
            if (name?.startsWith("org.souveraine.Error.") && Bridge.online)
                console.warn(`The surface ${manifest.surface} was not registered: ${error}`);
        });
    }

    function answer(request: var): void {
        const reply = result => Bridge.write({ type: "answer", id: request.id, result: result });
        if (request.type === "state") {
            reply(state);
            return;
        }
        new Promise(resolve => resolve(methods[request.method](request.arguments)))
            .then(result => reply({ ok: true, result: result }), refusal => reply({ ok: false, reason: String(refusal.message ?? refusal) }));
    }

    onIsOnlineChanged: Qt.callLater(offer)
    onManifestChanged: Qt.callLater(offer)
    Component.onCompleted: Qt.callLater(offer)
    Component.onDestruction: Bridge.call(Bridge.rootPath, "Surfaces1.Unregister", [manifest.surface], null)

    Connections {
        function onAsked(request: var): void {
            if (request.surface === root.manifest.surface)
                root.answer(request);
        }

        target: Bridge
    }
}
