import QtQuick
import QtQuick.Layouts
import "../../Souveraine"
import "../kit"
import "../state"
import "../voice"

// The page that shows the conversation with the agent.
Page {
    id: root

    readonly property bool isEmpty: Agent.transcript.count === 0 && !Agent.busy

    signal historyAsked

    function read(event: KeyEvent): void {
        const isControl = event.modifiers === Qt.ControlModifier;
        event.accepted = true;
        if (isControl && event.key === Qt.Key_N)
            Agent.newConversation();
        else if (isControl && event.key === Qt.Key_F)
            historyAsked();
        else if (isControl && event.key === Qt.Key_End && composer.text === "")
            messages.followEnd();
        else if (event.key === Qt.Key_Escape && Agent.busy && !Agent.transcript.isHandRaised)
            Agent.raiseHand();
        else if (event.matches(StandardKey.Copy) && Agent.busy && composer.edit.selectedText === "")
            Agent.stop();
        else
            aid.page(event);
    }

    // Sends typed or pasted text to the composer, even if a click has moved the focus elsewhere.
    function redirect(event: KeyEvent): void {
        if (event.matches(StandardKey.Paste)) {
            composer.focusEnd();
            composer.paste();
        }
        if (event.text <= " " || event.text === "\x7f" || event.modifiers & ~Qt.ShiftModifier)
            return;
        composer.focusEnd();
        composer.edit.insert(composer.edit.length, event.text);
    }

    title: Agent.name || "Souveraine"
    subtitle: Agent.presence === "idle" ? "" : Words.sentence(Agent.presence)
    aid: messages.aid
    leading: Sigil {
        rightPadding: Theme.inset
        glyphs: Agent.glyphs
        size: 11
        color: Bridge.online ? Theme.accent : Theme.faint
    }
    actions: [
        Pressure {},
        Button {
            icon: "search"
            name: "Conversations and search"
            shortcut: "Ctrl F"
            enabled: Bridge.online
            onClicked: root.historyAsked()
        },
        Button {
            icon: "plus"
            name: "New conversation"
            shortcut: "Ctrl N"
            enabled: Bridge.online && !root.isEmpty
            onClicked: Agent.newConversation()
        }
    ]
    Keys.onPressed: event => {
        if (!event.accepted)
            read(event);
        if (!event.accepted)
            redirect(event);
    }

    ColumnLayout {
        anchors.fill: parent
        spacing: 0

        Item {
            Layout.fillWidth: true
            Layout.fillHeight: true

            Messages {
                id: messages

                anchors.fill: parent
                onScrolled: readingTime.noteInput()
            }

            Welcome {
                anchors.fill: parent
                visible: root.isEmpty && !Trouble.exists
            }

            TroubleScreen {
                anchors.fill: parent
                visible: root.isEmpty && Trouble.exists
            }
        }

        TroubleLine {
            Layout.fillWidth: true
            Layout.margins: Theme.inset
            Layout.topMargin: Theme.tight
            Layout.bottomMargin: 0
            visible: !root.isEmpty && Trouble.exists
        }

        TurnLine {
            Layout.fillWidth: true
            Layout.preferredWidth: 0
            Layout.leftMargin: Theme.padding + Theme.tight
            Layout.rightMargin: Theme.inset
            Layout.bottomMargin: -Theme.tight
            visible: Agent.busy
        }

        VoiceLine {
            Layout.fillWidth: true
            Layout.margins: Theme.inset
            Layout.topMargin: Theme.gap
            Layout.bottomMargin: 0
            visible: Flash.exists || Voice.stage === "speaking"

            Button {
                visible: Voice.stage === "speaking"
                icon: "stop"
                name: "Stop speaking"
                onClicked: Voice.silence()
            }
        }

        Tray {
            Layout.fillWidth: true
            Layout.topMargin: Theme.gap
            Layout.maximumHeight: root.height * 0.4
            visible: Draft.attachments.all.length > 0
            onRemoved: composer.focusEnd()
        }

        Composer {
            id: composer

            Layout.fillWidth: true
            Layout.margins: root.height < Theme.low ? Theme.tight : Theme.inset
            Layout.topMargin: root.height < Theme.low ? Theme.tight : Theme.gap
            maximumHeight: root.height / 4
            onKeyPressed: event => event.accepted || root.read(event)
        }
    }

    ReadingTime {
        id: readingTime
    }

    DropZone {
        anchors.fill: parent
    }

    Connections {
        function onSent(): void {
            Reading.seek("", "");
            messages.followEnd();
            readingTime.noteInput();
            if (!Shell.isTouch)
                composer.edit.forceActiveFocus();
        }

        function onEdited(): void {
            composer.focusEnd();
        }

        target: Draft
    }
}
