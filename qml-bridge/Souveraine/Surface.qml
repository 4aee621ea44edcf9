import QtQuick
import Quickshell

// Offers methods to the agent, and offers them again whenever the service returns.
Scope {
    id: root

    // As in docs/surfaces.md.
    required property var manifest
    // A function for each method of the manifest. It gets the checked arguments as an object,
    // and may return a result. To refuse, it throws the reason.
    required property var methods
    // What each method's `expect` is checked against.
    property var state: ({})

    function offer(): void {
        if (!Bridge.online)
            return;
        Bridge.request({
            type: "provide",
            manifest: manifest
        }, (result, error) => {
            if (error && Bridge.online)
                console.warn(`The surface ${manifest.surface} was not registered: ${error}`);
        });
    }

    function invoke(method: string, args: var): var {
        try {
            return {
                ok: true,
                result: methods[method](args)
            };
        } catch (refusal) {
            return {
                ok: false,
                reason: String(refusal.message ?? refusal)
            };
        }
    }

    onManifestChanged: Qt.callLater(offer)
    Component.onCompleted: Qt.callLater(offer)
    Component.onDestruction: Bridge.call(Bridge.rootPath, "Surfaces1.Unregister", [manifest.surface], null)

    Connections {
        function onAsked(request: var): void {
            if (request.surface !== root.manifest.surface)
                return;
            Bridge.write({
                type: "answer",
                id: request.id,
                result: request.type === "state" ? root.state : root.invoke(request.method, request.arguments)
            });
        }

        function onOnlineChanged(): void {
            Qt.callLater(root.offer);
        }

        target: Bridge
    }
}
