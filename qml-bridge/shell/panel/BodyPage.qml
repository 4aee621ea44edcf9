pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import "../../Souveraine"
import "../kit"
import "../state"

// What the service believes about the device, how sure it is, and why.
ScrollPage {
    id: root

    readonly property var groups: ({
        battery: "Power", power: "Power", user: "You", session: "Session", network: "Network",
        device: "Device", light: "Device", screen: "Device", system: "System", strain: "System"
    })
    readonly property var keys: Object.keys(Body.beliefs).sort()
    readonly property var known: keys.filter(key => Body.value(key) !== undefined)
    property bool showsUnknown: false
    // The key of the belief that is expanded.
    property string explained

    function keysOf(group: string): var {
        return (showsUnknown ? keys : known).filter(key => (groups[key.split(".")[0]] ?? "Device") === group);
    }

    // The light and motion sensors use power, so they are claimed only while this page is showing.
    function watch(isOn: bool): void {
        Bridge.act(Bridge.rootPath, "Body1.Watch", [isOn], null);
    }

    title: "Body"
    subtitle: `${known.length} of ${keys.length} known · dots show how surely`
    Component.onCompleted: watch(true)
    Component.onDestruction: watch(false)

    BatteryCard {
        x: Theme.tight
        width: parent.width - Theme.gap
        visible: Vitals.battery >= 0
    }

    Repeater {
        model: Object.values(Body.concerns)

        Choice {
            required property string modelData

            canPress: false
            icon: "alert"
            iconColor: Theme.danger
            title: Words.sentence(modelData)
            titleLines: 2
        }
    }

    Repeater {
        model: Array.from(new Set(Object.values(root.groups)))

        Column {
            id: group

            required property string modelData

            width: parent.width
            visible: beliefs.count > 0

            Heading {
                text: group.modelData
            }

            Repeater {
                id: beliefs

                model: ScriptModel {
                    values: root.keysOf(group.modelData)
                }

                Belief {
                    required property string modelData

                    width: group.width
                    key: modelData
                    isOpen: root.explained === key
                    onClicked: root.explained = isOpen ? "" : key
                }
            }
        }
    }

    Button {
        text: root.showsUnknown ? "Hide what is unknown" : "Show what is unknown"
        onClicked: root.showsUnknown = !root.showsUnknown
    }
}
