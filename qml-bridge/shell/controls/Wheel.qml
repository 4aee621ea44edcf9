import QtQuick

// Reports whole notches of the wheel, and adds up a touchpad's small movements to the same. Up is positive.
WheelHandler {
    property real rest: 0

    signal turned(steps: int)

    acceptedDevices: PointerDevice.Mouse | PointerDevice.TouchPad
    onWheel: event => {
        const steps = Math.trunc((rest + event.angleDelta.y) / 120);
        rest += event.angleDelta.y - steps * 120;
        if (steps !== 0)
            turned(steps);
    }
}
