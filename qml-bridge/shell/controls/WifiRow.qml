pragma ComponentBehavior: Bound

import QtQuick
import Quickshell.Networking
import "../kit"

// One Wi-Fi network. A press joins it, or unfolds its password field or its buttons.
Column {
    id: root

    // A `WifiNetwork`, whose enums qmllint cannot resolve.
    required property var modelData
    property bool isUnfolded: false
    property string failure
    readonly property bool isConnected: modelData?.connected ?? false
    readonly property bool isKnown: modelData?.known ?? false
    readonly property bool isOpen: [WifiSecurityType.Open, WifiSecurityType.Owe].includes(modelData?.security)
    readonly property bool takesPassword: [WifiSecurityType.WpaPsk, WifiSecurityType.Wpa2Psk, WifiSecurityType.Sae].includes(modelData?.security)

    signal foldAsked(isOpen: bool)

    function press(): void {
        failure = isKnown || isOpen || takesPassword ? "" : "Set this network up in NetworkManager first";
        if (isUnfolded || isConnected || (takesPassword && !isKnown))
            foldAsked(!isUnfolded);
        else if (!failure)
            modelData.connect();
    }

    function join(password: string): void {
        const isValid = modelData.security === WifiSecurityType.Sae || /^(.{8,63}|[0-9a-f]{64})$/i.test(password);
        failure = isValid ? "" : "The password must have 8 to 63 characters";
        if (isValid)
            modelData.connectWithPsk(password);
    }

    width: parent?.width ?? 0
    onIsConnectedChanged: isUnfolded && foldAsked(false)

    Connections {
        function onConnectionFailed(reason: int): void {
            root.failure = reason === ConnectionFailReason.NoSecrets ? "The password was not accepted" : "It could not be joined";
            root.foldAsked(true);
        }

        target: root.modelData
    }

    Choice {
        title: root.modelData?.name ?? ""
        subtitle: root.modelData?.state === ConnectionState.Connecting ? "Connecting…" : isChosen ? "Connected" : root.failure || (root.isKnown ? "Saved" : "")
        icon: ["wifiWeak", "wifiFair", "wifi"][Radios.strength(root.modelData)]
        isChosen: root.isConnected
        edge: root.failure && !isChosen ? Theme.danger : "transparent"
        mark: root.isOpen ? "" : "lock"
        onClicked: root.press()
        onMenuAsked: root.foldAsked(true)
    }

    Loader {
        width: parent.width
        active: root.isUnfolded && root.takesPassword && !root.isConnected
        visible: active
        sourceComponent: WifiPassword { onAccepted: root.join(text) }
    }

    Row {
        anchors.right: parent.right
        visible: root.isUnfolded && root.isKnown

        Button { text: "Forget"; onClicked: root.modelData.forget() }

        Button { visible: root.isConnected; text: "Disconnect"; onClicked: root.modelData.disconnect() }
    }
}
