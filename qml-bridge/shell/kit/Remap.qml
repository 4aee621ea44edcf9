import QtQuick
import "../state"

// Hide a window while this runs. Under a fullscreen app sway gives it no frames, so Qt never commits its rise to
// the overlay layer. A window that is shown anew starts there.
Timer {
    property bool isRaised: true

    interval: 1
    onIsRaisedChanged: isRaised && Apps.toplevels.some(it => it.fullscreen) && restart()
}
