pragma ComponentBehavior: Bound

import QtQuick
import QtQuick.Layouts
import "../../Souveraine"
import "../kit"

// A consent request: who asks, the exact action, and the three answers. Its colours are fixed, because the
// agent can change the theme's.
//
// It accepts no answer until there has been no input for a moment, and no button has the focus at first. So
// input that was meant for another window cannot answer it.
Rectangle {
    id: root

    required property var request
    // The number of other requests that are waiting.
    required property int others
    // The maximum height.
    required property real room
    // Why the service rejected the last answer, or empty.
    required property string failure
    // False while other windows may cover it. It then takes no answer, and does not count as shown.
    property bool isInFront: true

    readonly property string requestId: request.id ?? ""
    readonly property color ink: "#f4f1ea"
    readonly property color faint: "#bdb9b0"
    readonly property color amber: "#ffc857"
    property bool isArmed: false
    // Whether the end of the request has been on screen. Until then, it cannot be allowed.
    property bool isRead: false
    // Whether the service has yet to hear that this request is on screen.
    property bool isUnreported: false

    signal answered(choice: string)

    function begin(): void {
        if (requestId === "")
            return;
        isRead = false;
        scroller.contentY = 0;
        disarm();
        isUnreported = true;
        Window.window?.update();
    }

    function noteFrame(): void {
        if (!isUnreported || !isInFront || requestId === "")
            return;
        isUnreported = false;
        Consent.shown(requestId);
    }

    function disarm(): void {
        isArmed = false;
        armTimer.restart();
        keys.forceActiveFocus();
    }

    function answer(choice: string): void {
        disarm();
        answered(choice);
    }

    function read(event: KeyEvent): void {
        const step = ({ [Qt.Key_Up]: -40, [Qt.Key_Down]: 40, [Qt.Key_PageUp]: -160, [Qt.Key_PageDown]: 160, [Qt.Key_End]: Infinity })[event.key];
        if (step)
            scroller.aid.scrollBy(step);
        else if (!isArmed || event.isAutoRepeat)
            disarm();
        else if (event.key === Qt.Key_Escape)
            answer("no");
        else if (![Qt.Key_Tab, Qt.Key_Backtab, Qt.Key_Shift].includes(event.key))
            disarm();
    }

    // Escapes characters that hide or reorder text: control characters and Unicode's default ignorable code
    // points.
    function escapeInvisible(text: string): string {
        const unseen = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\u{1bca0}-\u{1bca3}\u{1d173}-\u{1d17a}\u{e0000}-\u{e0fff}]/gu;
        return text.replace(unseen, character => `\\u{${character.codePointAt(0).toString(16)}}`);
    }

    height: Math.min(room, column.implicitHeight + column.anchors.margins * 2)
    radius: Theme.largeRadius
    color: "#1d1c1a"
    border { color: amber; width: 2 }
    Accessible.role: Accessible.Dialog
    Accessible.name: "Consent"
    Keys.onPressed: event => read(event)
    onRequestIdChanged: {
        isUnreported = false;
        Qt.callLater(begin);
    }
    // The click that raises the window must not answer.
    onIsInFrontChanged: {
        disarm();
        Window.window?.update();
    }
    onIsArmedChanged: isRead = isRead || (isArmed && scroller.atYEnd)
    Component.onCompleted: Qt.callLater(begin)

    component Answer: Button {
        required property string choice

        Layout.fillWidth: true
        Layout.preferredWidth: 1
        implicitHeight: Theme.finger
        margin: 0
        enabled: root.isArmed && (choice === "no" || root.isRead)
        fill: choice === "once" ? root.amber : "#383632"
        ink: choice === "once" ? "#261a00" : root.ink
        ring: choice === "once" ? root.amber : root.ink
        onClicked: root.answer(choice)
    }

    Timer {
        id: armTimer

        interval: 700
        onTriggered: root.isArmed = root.isInFront
    }

    Connections {
        function onFrameSwapped(): void {
            root.noteFrame();
        }

        target: root.Window.window
    }

    Item {
        id: keys

        focus: true
    }

    // Receives only the presses that no enabled button handles.
    MouseArea {
        anchors.fill: parent
        onPressed: root.isArmed || root.disarm()
    }

    ColumnLayout {
        id: column

        anchors { fill: parent; margins: root.room < 400 ? Theme.padding : Theme.wide }
        spacing: Theme.inset

        RowLayout {
            spacing: Theme.gap

            Icon {
                name: "shield"
                color: root.amber
            }

            Caption {
                Layout.fillWidth: true
                text: "Your consent is needed"
                color: root.amber
                font.weight: Font.DemiBold
            }

            Caption {
                visible: root.others > 0
                text: `${root.others} more waiting`
                color: root.faint
            }
        }

        Scroller {
            id: scroller

            Layout.fillWidth: true
            Layout.fillHeight: true
            implicitHeight: contentHeight
            bottomPadding: 0
            sidePadding: 0
            spacing: Theme.inset
            aid.color: root.faint
            onAtYEndChanged: root.isRead = root.isRead || (root.isArmed && atYEnd)

            Paragraph {
                text: `${root.escapeInvisible(root.request.asker ?? "")} asks to`
                color: root.ink
                font.pixelSize: Theme.headline
                font.weight: Font.DemiBold
            }

            Rectangle {
                width: parent.width
                height: action.implicitHeight
                radius: Theme.smallRadius
                color: "#0f0e0d"

                Paragraph {
                    id: action

                    padding: Theme.inset
                    text: root.escapeInvisible(root.request.action ?? "")
                    lineHeight: 1.15
                    color: root.ink
                    font.family: Theme.codeFamily
                    font.pixelSize: Theme.caption + 1
                }
            }

            Note {
                text: root.request.always ? `“Always” allows ${root.escapeInvisible(root.request.always)}.` : "Each request like this is put to you."
                color: root.faint
            }
        }

        Caption {
            Layout.fillWidth: true
            visible: text !== ""
            text: root.failure || (scroller.atYEnd || root.isRead ? "" : "Scroll to the end before you allow it.")
            wrapMode: Text.Wrap
            color: root.amber
        }

        RowLayout {
            Layout.topMargin: Theme.tight
            spacing: Theme.gap

            Answer {
                choice: "no"
                text: "Refuse"
            }

            Answer {
                visible: Boolean(root.request.always)
                choice: "always"
                text: "Always"
            }

            Answer {
                visible: !root.request.lasting
                choice: "once"
                text: "Allow once"
            }
        }
    }
}
