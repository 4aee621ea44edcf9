pragma ComponentBehavior: Bound

import QtQuick
import QtQuick.Layouts
import Quickshell
import Quickshell.Services.SystemTray
import Quickshell.Services.UPower
import "../../Souveraine"
import "../kit"
import "../notifications"
import "../state"

// The first page of the quick settings.
ControlsPage {
    id: root

    required property string screenName

    signal pageAsked(name: string)

    title: "Quick settings"
    canGoBack: false
    actions: [
        Button { icon: "gear"; name: "Settings"; onClicked: Shell.open("settings", Shell.screen) },
        Button { icon: "power"; name: "Session"; visible: Session.actions.length > 0; onClicked: root.pageAsked("Session") }
    ]

    WorkspaceRow {
        anchors.horizontalCenter: parent.horizontalCenter
        width: Math.min(implicitWidth, parent.width)
        visible: Shell.isPhone && workspaces.length > 1
        screenName: root.screenName
    }

    ColumnLayout {
        width: parent.width
        spacing: Theme.gap

        GridLayout {
            // Room for the focus ring.
            Layout.topMargin: Theme.tight
            columns: 2
            rowSpacing: Theme.gap
            columnSpacing: Theme.gap

            Toggle {
                visible: Radios.wifi !== null
                name: "Wi-Fi"
                icon: isOn ? "wifi" : "none"
                isOn: Radios.isWifiOn
                detail: isOn && !Shell.mustHide ? Radios.network?.name ?? (Radios.isWifiConnected ? "Connected" : "Not connected") : ""
                more: "Wi-Fi networks"
                onClicked: Shell.complain(Radios.turnWifi(!isOn))
                onMenuAsked: root.pageAsked("Wifi")
            }

            Toggle {
                visible: Radios.adapter !== null
                name: "Bluetooth"
                icon: "bluetooth"
                isOn: Radios.isBluetoothOn
                detail: Shell.mustHide ? "" : Radios.connected.map(it => it.name).join(", ")
                more: "Bluetooth devices"
                onClicked: Shell.complain(Radios.turnBluetooth(!isOn))
                onMenuAsked: root.pageAsked("Bluetooth")
            }

            Toggle { name: "Do not disturb"; icon: "moon"; isOn: Quiet.isOn; onClicked: Quiet.set(!isOn) }

            Toggle {
                // Quickshell warns if its daemon is missing, so `PowerProfiles` is used only after this check.
                readonly property int profile: Session.offers.includes("profiles") ? PowerProfiles.profile : -1

                visible: profile >= 0
                name: "Power profile"
                icon: "bolt"
                isOn: profile !== PowerProfile.Balanced
                detail: ["Saver", "Balanced", "Performance"][profile] ?? ""
                onClicked: PowerProfiles.profile = (profile || (PowerProfiles.hasPerformanceProfile ? 3 : 2)) - 1
            }
        }

        GridLayout {
            visible: Sound.output.audio !== null || Backlight.percent >= 0
            columns: 2
            rowSpacing: 0
            columnSpacing: 0

            Level { port: Sound.output }

            Button { visible: Sound.output.audio !== null; icon: "forward"; name: "Sound devices"; onClicked: root.pageAsked("Sound") }

            Level {}
        }

        MediaCard { Layout.fillWidth: true; Layout.bottomMargin: Theme.gap }
    }

    Choice {
        readonly property real secondsLeft: Body.value("battery.time_left") ?? 0

        visible: Vitals.battery >= 0
        name: "Battery"
        icon: "battery"
        title: `${Math.round(Vitals.battery)}%${Vitals.isPlugged ? ", plugged in" : secondsLeft > 0 ? `, ${Words.duration(secondsLeft)} left` : ""}`
        onClicked: Shell.open("body", Shell.screen)
    }

    Repeater {
        model: ScriptModel { values: Tray.items }

        Choice {
            id: app

            required property SystemTrayItem modelData

            title: Tray.nameOf(modelData)
            leading: TrayIcon { item: app.modelData }
            onClicked: Tray.activate(modelData, Shell.screen)
            onMenuAsked: Tray.openMenu(modelData, Shell.screen)

            Button { Layout.rightMargin: -Theme.tight; visible: app.modelData?.hasMenu ?? false; icon: "forward"; name: `Menu of ${app.title}`; onClicked: app.menuAsked() }
        }
    }
}
