import QtQuick
import Quickshell
import Quickshell.Wayland
import "../../Souveraine"

// Keeps the session from going idle for the time that it takes to read a long reply. Only the user's input
// renews the limit, so an agent that keeps talking cannot put off the lock.
Item {
    id: root

    readonly property int limit: 10 * 60 * 1000
    // About 180 words a minute.
    readonly property int perCharacter: 60
    // No idle timeout in common use is as short as it takes to read less than this.
    readonly property int longReply: 400
    readonly property int characters: Agent.reply.length
    property real lastInput: Date.now()

    function noteInput(): void {
        lastInput = Date.now();
        renew();
    }

    function renew(): void {
        const time = Math.min(characters * perCharacter, lastInput + limit - Date.now());
        if (characters < longReply || time <= 0)
            return;
        reading.interval = time;
        reading.restart();
    }

    onCharactersChanged: renew()
    Component.onCompleted: renew()

    Timer {
        id: reading
    }

    IdleInhibitor {
        window: root.QsWindow.window
        enabled: reading.running
    }
}
