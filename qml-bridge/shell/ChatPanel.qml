import QtQuick
import QtQuick.Layouts
import Quickshell
import Quickshell.Wayland
import "../Souveraine"

PanelWindow {
    id: root

    anchors { top: true; bottom: true; right: true }
    implicitWidth: Math.min(460, screen?.width ?? 460)
    exclusiveZone: 0
    color: "transparent"
    WlrLayershell.namespace: "souveraine-panel"
    WlrLayershell.keyboardFocus: WlrKeyboardFocus.OnDemand

    Rectangle {
        anchors { fill: parent; margins: Theme.gap }
        radius: Theme.radius + Theme.gap
        color: Theme.panel
        border.color: Theme.outline

        ColumnLayout {
            anchors { fill: parent; margins: Theme.padding; topMargin: Theme.gap }
            spacing: Theme.gap

            RowLayout {
                Label {
                    Layout.fillWidth: true
                    text: Agent.name || "Souveraine"
                    elide: Text.ElideRight
                    font.pixelSize: Theme.large
                    font.weight: Font.DemiBold
                }

                Button {
                    text: "New"
                    enabled: Bridge.online && list.count > 0
                    onClicked: Agent.newConversation()
                }
            }

            ListView {
                id: list

                // New text scrolls into view unless the person has scrolled up to read.
                property bool isFollowing: true

                function follow(): void {
                    if (isFollowing && !moving)
                        positionViewAtEnd();
                }

                Layout.fillWidth: true
                Layout.fillHeight: true
                model: Agent.transcript
                spacing: Theme.gap
                clip: true
                boundsBehavior: Flickable.StopAtBounds
                delegate: TranscriptRow {
                    width: ListView.view.width
                }
                onMovementEnded: isFollowing = atYEnd
                onContentHeightChanged: Qt.callLater(follow)
                onHeightChanged: Qt.callLater(follow)

                Column {
                    anchors.centerIn: parent
                    visible: list.count === 0 && Bridge.online
                    spacing: Theme.padding

                    Label {
                        anchors.horizontalCenter: parent.horizontalCenter
                        text: Agent.glyphs
                        color: Theme.accent
                        font.pixelSize: Theme.large * 2
                        font.letterSpacing: Theme.gap
                    }

                    Label {
                        width: list.width
                        text: "Tell me something worth remembering,\nor how this place should feel."
                        horizontalAlignment: Text.AlignHCenter
                        wrapMode: Text.Wrap
                        color: Theme.faint
                    }
                }
            }

            RowLayout {
                visible: Agent.busy

                Label {
                    Layout.fillWidth: true
                    text: Agent.requests.length > 0 ? "Waiting for your consent: `souveraine consent list`" : Agent.progress || "Thinking…"
                    wrapMode: Text.Wrap
                    maximumLineCount: 3
                    elide: Text.ElideRight
                    color: Theme.faint
                    font.pixelSize: Theme.small
                }

                Button {
                    text: "Raise hand"
                    onClicked: Agent.raiseHand()
                }

                Button {
                    text: "Stop"
                    onClicked: Agent.stop()
                }
            }

            Label {
                Layout.fillWidth: true
                visible: text !== ""
                text: Bridge.online ? composer.failure : Bridge.trouble && `${Bridge.trouble} \`souveraine status\` says more. This panel reconnects by itself.`
                wrapMode: Text.Wrap
                color: Bridge.online ? Theme.danger : Theme.faint
                font.pixelSize: Theme.small
            }

            Composer {
                id: composer

                Layout.fillWidth: true
                onDismissed: root.visible = false
            }
        }
    }
}
