import QtQuick
import Quickshell

// The answer of a method, kept current: it asks again when its arguments change, when the service
// returns, and at the signals that you name.
Scope {
    id: root

    property string path: Bridge.rootPath
    // Such as "Memory1.List".
    required property string method
    property var args: []
    // Such as ["Memory1.Committed"].
    property list<string> renewOn
    property bool active: true

    // The first result, or undefined until there is one. It stays while the service is away.
    readonly property var value: asking.value
    readonly property string error: asking.error

    function renew(): void {
        asking.isStale = true;
        // Properties that change together settle first.
        Qt.callLater(asking.ask);
    }

    Component.onDestruction: {
        asking.isDestroyed = true;
        Bridge.forget(asking.call);
    }

    QtObject {
        id: asking

        readonly property string question: JSON.stringify([root.path, root.method, root.args])
        readonly property bool isPossible: root.active && Bridge.online && root.path !== ""
        property var value
        property string error
        property bool isStale: true
        // One call is out at a time, so that a burst of signals costs two.
        property int call: 0
        // A deferred `ask` can still run after the destruction signal, and its answer would find no object.
        property bool isDestroyed: false

        function ask(): void {
            if (isDestroyed || !isStale || !isPossible || call !== 0)
                return;
            const asked = question;
            isStale = false;
            call = Bridge.call(root.path, root.method, root.args, (result, failure) => {
                call = 0;
                if (asked === question && Bridge.online) {
                    error = failure;
                    value = result?.[0];
                }
                ask();
            });
        }

        onQuestionChanged: {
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
