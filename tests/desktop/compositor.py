"""The fixture for shell tests on another compositor than the rig's sway."""

import os
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from mouse import Mouse
from person import Person, place
from support import eventually, run

HEADLESS = {"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman", "WLR_LIBINPUT_NO_DEVICES": "1"}


class OnAnotherCompositor(Person):
    """Points with a virtual pointer, where `Person` asks sway."""

    def start_compositor(self, *command, **variables):
        """Starts a headless compositor. Every program that the test starts after it connects to it."""
        runtime = Path(os.environ["XDG_RUNTIME_DIR"])
        # A compositor takes the first free name, and sway has wayland-1.
        socket = runtime / "wayland-0"
        self.enterContext(patch.dict(os.environ))
        del os.environ["WAYLAND_DISPLAY"], os.environ["SWAYSOCK"]
        self.addCleanup(socket.unlink, missing_ok=True)
        self.start("compositor", *command, env=os.environ | HEADLESS | variables)
        os.environ["WAYLAND_DISPLAY"] = socket.name
        eventually(lambda: "wl_output" in run("wayland-info"))

    def plug_in_pointer(self):
        self.mouse = self.enterContext(closing(Mouse()))

    def point(self, x, y):
        self.mouse.move_to(x, y, self.size)

    def rest(self):
        """The pointer stays where it is."""

    def resize(self, size, scale=1):
        """The compositor's configuration sets the size."""

    def click(self, name, window=None):
        def aim():
            self.point(*self.find(name, window))
            return any(item["name"] == name and item["hasPointer"] for item in self.items(window))

        eventually(aim)
        self.press()

    def press(self):
        self.mouse.button(True)
        self.mouse.button(False)

    @contextmanager
    def dragging(self, start, end):
        self.point(*start)
        self.mouse.button(True)
        for _ in range(10):
            self.mouse.move((end[0] - start[0]) / 10, (end[1] - start[1]) / 10)
        yield
        self.mouse.button(False)

    def items(self, window=None):
        """As `Person.items`. Only sway tells the free area, so it is taken to be what the bar and the dock leave."""
        windows, (width, height) = self.windows(), self.size
        top = sum(it["size"][1] for it in windows if it["name"] == "bar")
        # The dock's window has 64 pixels above its reserved space, for hints.
        bottom = sum(it["size"][1] - 64 for it in windows if it["name"] == "dock")
        whole = {"x": 0, "y": 0, "width": width, "height": height}
        found = []
        for it in (it for it in windows if window in (None, it["name"])):
            # A window that spans the free area has its height, which is less under an on-screen keyboard.
            free = it["size"][1] if {"top", "bottom"} <= set(it["edges"]) else height - top - bottom
            outputs = [{"name": it["screen"], "rect": whole}]
            x, y = place(it, outputs, [{"output": it["screen"], "rect": whole | {"y": top, "height": free}}])
            found += [
                item | {"box": [item["box"][0] + x, item["box"][1] + y, *item["box"][2:]]} for item in it["items"]
            ]
        return found
