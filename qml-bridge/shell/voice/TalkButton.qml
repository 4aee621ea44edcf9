import QtQuick
import "../../Souveraine"
import "../kit"

// The microphone button. Hold it to talk. A short tap, Enter or Space listens until a pause or the next press.
Button {
    id: root

    // When the press that started the recording began, or 0.
    property real pressedAt: 0
    readonly property int longestTap: 350

    function press(): void {
        pressedAt = Voice.isRecording ? 0 : Date.now();
        // Record at once, so that the first word is kept. Only the release tells a hold from a tap.
        if (Voice.isRecording)
            Voice.finish();
        else
            Voice.start(true);
    }

    function release(): void {
        if (pressedAt > 0 && Voice.isRecording && Date.now() - pressedAt < longestTap) {
            Voice.cancel();
            Voice.start(false);
        } else if (pressedAt > 0) {
            Voice.finish();
        }
        pressedAt = 0;
    }

    icon: "microphone"
    name: "Speak"
    kind: Voice.isRecording ? "primary" : "plain"
    onClicked: Voice.isRecording ? Voice.finish() : Voice.start(false)
    // No release arrives if the panel closes while the button is held.
    Component.onDestruction: pressedAt > 0 && Voice.finish()

    MouseArea {
        anchors.fill: parent
        cursorShape: Qt.PointingHandCursor
        preventStealing: true
        onPressed: root.press()
        onReleased: root.release()
        onCanceled: root.release()
    }
}
