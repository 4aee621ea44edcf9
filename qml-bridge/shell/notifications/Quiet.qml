pragma Singleton

import QtQml
import Quickshell
import "../../Souveraine"
import "../state"

// Do-not-disturb. The body's belief is the truth. While the service is offline the last value stands in for it,
// and a change waits until the service is back.
Singleton {
    readonly property bool isOnline: Bridge.online
    readonly property bool isBelieved: Body.value("user.do_not_disturb") === true
    readonly property bool isOn: Bridge.online && !saved.values.isPending ? isBelieved : saved.values.isOn === true || Shell.report.doNotDisturb === true

    function set(isWanted: bool): void {
        Shell.report.doNotDisturb = undefined;
        saved.change({ isOn: isWanted, isPending: true });
        sync();
    }

    function sync(): void {
        if (!Bridge.online)
            return;
        if (!saved.values.isPending)
            return saved.change({ isOn: isBelieved });
        const sent = saved.values.isOn;
        Bridge.act(Bridge.rootPath, "Surfaces1.Call", ["quiet.set", JSON.stringify({ on: sent }), {}], failure => {
            if (!Bridge.online || sent !== saved.values.isOn)
                return;
            saved.change({ isOn: isBelieved, isPending: false });
            Shell.complain(failure);
        });
    }

    onIsOnlineChanged: Qt.callLater(sync)
    onIsBelievedChanged: Qt.callLater(() => saved.values.isPending || sync())

    StateFile {
        id: saved

        path: Quickshell.statePath("quiet.json")
    }
}
