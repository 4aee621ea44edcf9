import QtQuick
import Quickshell

// The result of a D-Bus method, kept up to date. The method is called again when its arguments change, when
// the service reconnects, and on each signal in `renewOn`.
Scope {
    id: root

    // By default the object of `Agent` if that has the interface, and otherwise the service's.
    property string path: /^(Agent|Inbox|Memory|Schedule|Todo)1/.test(method) ? Agent.path : Bridge.rootPath
    // Such as "Memory1.List".
    required property string method
    property var args: []
    // Such as ["Memory1.Committed"].
    property list<string> renewOn
    property bool active: true

    // The method's first return value, or undefined until a reply arrives. It is kept while the service is
    // offline.
    readonly property var value: own.value
    // Why the call failed, or "".
    readonly property string error: own.error

    function renew(): void {
        own.isStale = true;
        // Deferred, so that properties that change together cause only one call.
        Qt.callLater(own.fetch);
    }

    Component.onDestruction: {
        own.isDestroyed = true;
        Bridge.forget(own.call);
    }

    QtObject {
        id: own

        readonly property string callKey: JSON.stringify([root.path, root.method, root.args])
        readonly property bool isPossible: root.active && Bridge.online && root.path !== ""
        property var value
        property string error
        property bool isStale: true
        // Only one call is in flight at a time, so a burst of signals causes at most two calls.
        property int call: 0
        // A deferred `fetch` can still run after the destruction signal. Its callback would then use a
        // deleted object.
        property bool isDestroyed: false

        function fetch(): void {
            if (isDestroyed || !isStale || !isPossible || call !== 0)
                return;
            const sentKey = callKey;
            isStale = false;
            call = Bridge.call(root.path, root.method, root.args, (result, failure) => {
                call = 0;
                if (sentKey === callKey && Bridge.online) {
                    error = failure;
                    value = result?.[0];
                }
                fetch();
            });
        }

        onCallKeyChanged: {
            value = undefined;
            error = "";
            root.renew();
        }
        onIsPossibleChanged: root.renew()
        Component.onCompleted: root.renew()
    }

    Connections {
        function onReceived(path: string, name: string): void {
            if (root.renewOn.includes(name))
                root.renew();
        }

        target: Bridge
    }
}
