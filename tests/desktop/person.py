"""The fixture for shell tests. It starts the shell, then reads the screen, clicks and types as a user would."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from desktop import Desktop
from mouse import Mouse
from PIL import Image
from support import PROGRAM, call, eventually, run, souveraine

DESKTOP, PHONE, PHONE_ON_ITS_SIDE = (1280, 800), (360, 720), (720, 360)
LOADED = "Configuration Loaded"
# Warnings that the rig causes: it has no UPower, NetworkManager, PipeWire or BlueZ, and its virtual keyboards and the
# probe connect and disconnect. Qt also warns if a focused window is destroyed while an input method runs.
# Now and then it warns that its own animation driver, which no QML controls, was stopped twice.
EXPECTED = re.compile(
    r"UPower|NetworkManager|pipewire\.loop|org\.bluez|quickshell\.(network|io\.socket)|unknown keymap format"
    r"|I3SOCK is unset|zwp_text_input_v3_leave|QUnifiedTimer::stopAnimationDriver: driver is not running"
)
WINDOW = re.compile(r"(Panel|Floating)Window {")
APPS = {
    "Files": "folder",
    "Music": "audio-x-generic",
    "Notes": "text-x-generic",
    "Photos": "image-x-generic",
    "Web": "text-html",
}


def pins_are_offered():
    return "move" in run(PROGRAM, "surface", "list", "dock")


def pinned():
    return souveraine("surface", "state", "dock")["pinned"]


def surface(method, **arguments):
    """A tool call for the model's script."""
    return "surface", {"command": "call", "method": method, "args": arguments}


def most_common_colour(image):
    return max(image.getcolors(image.width * image.height))[1]


def sway(*commands):
    run("swaymsg", "; ".join(commands))


def ask_sway(what):
    return json.loads(run("swaymsg", "-t", f"get_{what}"))


def place(window, outputs, workspaces):
    """Computes where the compositor puts a layer surface. Wayland does not tell a client its position."""
    free = next(it["rect"] for it in workspaces if it["output"] == window["screen"])
    area = free if window["avoids"] else next(it["rect"] for it in outputs if it["name"] == window["screen"])

    def along(start, length, size, near, far):
        edges = window["edges"]
        return start + (length - size) * (0 if near in edges else 1 if far in edges else 0.5)

    width, height = window["size"]
    return (
        along(area["x"], area["width"], width, "left", "right"),
        along(area["y"], area["height"], height, "top", "bottom"),
    )


class Person(Desktop):
    size = DESKTOP
    config = ("-c", "souveraine")

    def setUp(self):
        super().setUp()
        self.resize(self.size)
        self.addCleanup(self.resize, DESKTOP)
        self.addCleanup(self.assert_no_warning)
        self.rest()
        for name, icon in APPS.items():
            self.write(
                f".local/share/applications/{name.lower()}.desktop",
                f"[Desktop Entry]\nType=Application\nName={name}\nIcon={icon}\nExec=foot --app-id {name.lower()} cat\n",
            )

    def assert_no_warning(self):
        lines = (self.home / "shell.log").read_text().splitlines()
        warnings = [line for line in lines if re.search("WARN|ERROR", line) and not EXPECTED.search(line)]
        self.assertFalse(warnings, "the shell has no warning")

    def write(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def resize(self, size, scale=1):
        self.size = size
        sway(f"output HEADLESS-1 mode {size[0] * scale}x{size[1] * scale} scale {scale}")

    def launch(self, *command, **variables):
        log = self.home / "shell.log"
        loads = log.read_text().count(LOADED) if log.exists() else 0
        usual = {"PATH": f"{Path(PROGRAM).parent}:/usr/bin", "QS_ICON_THEME": "Adwaita", "NO_COLOR": "1"}
        self.shell = self.start("shell", *command, env=os.environ | usual | variables)
        eventually(lambda: log.read_text().count(LOADED) > loads or self.shell.poll() is not None)
        self.assertIsNone(self.shell.poll(), log.read_text())

    def start_shell(self, **variables):
        """Starts a copy of the checkout's shell, with the probe's `Eye` added to each window."""
        run(PROGRAM, "shell", "--install")
        # Use a separate copy, because each start of the service would overwrite changes to the installed shell.
        config = self.home / "probed"
        self.config = ("-p", config)
        shutil.copytree("qml-bridge", config, dirs_exist_ok=True)
        for file in config.glob("shell/*/*.qml"):
            if WINDOW.search(text := file.read_text()):
                text = text.replace("import Quickshell\n", 'import Quickshell; import "../../probe"\n')
                file.write_text(WINDOW.sub(r"\g<0> Eye {}", text))
        shutil.copytree("tests/desktop/probe", config / "probe", dirs_exist_ok=True)
        lock = config / "shell/lock/LockScreen.qml"
        text = lock.read_text().replace("import QtQuick\n", 'import QtQuick; import "../../probe"\n')
        lock.write_text(text.replace("LockSurface {", "LockSurface { Eye { window: root }"))
        self.launch("qs", *self.config, **variables)
        self.probe = self.enterContext(socket.socket(socket.AF_UNIX))
        self.probe.settimeout(30)
        eventually(lambda: self.probe.connect_ex(str(self.home / "probe")) == 0)
        self.answers = self.enterContext(self.probe.makefile())

    def begin(self):
        """Starts the service and the shell. As on any first run, the panel opens by itself."""
        self.service = self.start_service()
        self.start_shell()
        self.see("I am Souveraine")

    def start_network(self, connectivity):
        return self.start("network", "python3", "tests/desktop/network.py", connectivity)

    def pin(self, *apps):
        eventually(pins_are_offered)
        for app in apps:
            self.assertEqual(call("dock.pin", app=app)["status"], "done")

    def ipc(self, *words):
        return run("qs", *self.config, "ipc", "call", *words)

    def ask_probe(self, question):
        self.probe.sendall(f"{question}\n".encode())
        return json.loads(self.answers.readline())

    def rows(self, kind):
        return [row for row in self.ask_probe("rows") if row["kind"] == kind]

    def texts(self, kind):
        return [row["text"] for row in self.rows(kind)]

    def windows(self, name=None):
        return [window for window in self.ask_probe("windows") if name in (None, window["name"])]

    def rendered(self, name=None):
        """The windows, once their Markdown is rendered."""

        def look():
            windows = self.windows(name)
            return all(it["isRendered"] for it in windows) and [windows]

        return eventually(look)[0]

    def items(self, window=None):
        """Every item on the screen, in screen coordinates."""
        windows, layout = self.rendered(window), (ask_sway("outputs"), ask_sway("workspaces"))
        found = []
        for it in windows:
            x, y = place(it, *layout)
            found += [
                item | {"box": [item["box"][0] + x, item["box"][1] + y, *item["box"][2:]]} for item in it["items"]
            ]
        return found

    def words(self, window=None):
        return " | ".join(item["name"] or item["text"] for it in self.windows(window) for item in it["items"])

    def see(self, text, window=None):
        eventually(lambda: self.assertIn(text, self.words(window)) or True)

    def miss(self, text, window=None):
        """Waits until the text is not on the screen."""
        eventually(lambda: self.assertNotIn(text, self.words(window)) or True)

    def find(self, name, window=None):
        """Returns the centre of the item with this accessible name, once it is enabled and has stopped moving."""

        def look():
            boxes = [item["box"] for item in self.items(window) if item["name"] == name and item["isReady"]]
            assert boxes, f"{name!r} is not among {self.words(window)}"
            return boxes[-1]

        x, y, width, height = eventually(lambda: (box := look()) == look() and box)
        return round(x + width / 2), round(y + height / 2)

    def search_field(self):
        """The name of the launcher's field."""
        return eventually(lambda: re.search(r"Find an app[^|]*", self.words("apps")))[0].strip()

    def point(self, x, y):
        sway(f"seat seat0 cursor set {x} {y}")

    def rest(self):
        """Moves the pointer to a corner, where it hovers over nothing."""
        self.point(self.size[0] - 1, self.size[1] - 1)

    def click(self, name, window=None, button="button1"):
        def aim():
            self.point(*self.find(name, window))
            return any(item["name"] == name and item["hasPointer"] for item in self.items(window))

        # A new item receives the pointer only after the compositor has a frame that contains it.
        eventually(aim)
        sway(f"seat seat0 cursor press {button}", f"seat seat0 cursor release {button}")

    @contextmanager
    def dragging(self, start, end):
        self.point(*start)
        with closing(Mouse()) as mouse:
            mouse.button(True)
            for _ in range(10):
                mouse.move((end[0] - start[0]) / 10, (end[1] - start[1]) / 10)
            yield
            mouse.button(False)

    def scroll(self, notches):
        with closing(Mouse()) as mouse:
            mouse.wheel(notches)

    def keys(self, *keys):
        """Presses keys, each written like "Tab" or "ctrl+f"."""
        words = []
        for *modifiers, key in (it.split("+") for it in keys):
            words += [word for it in modifiers for word in ("-M", it)] + ["-k", key]
            words += [word for it in modifiers for word in ("-m", it)]
        self.wtype(*words)

    def type(self, text):
        self.wtype("--", text)

    def wtype(self, *words):
        eventually(lambda: any(window["hasKeyboard"] for window in self.windows()))
        # A new virtual keyboard brings its own keymap, which the window must read first.
        run("wtype", "-s", "60", *words)

    def say(self, text):
        self.type(text + "\n")

    def tab_to(self, name):
        for _ in range(40):
            if any(item["name"] == name and item["hasFocus"] for it in self.windows() for item in it["items"]):
                return
            self.keys("Tab")
        self.fail(f"Tab never reaches {name!r}")

    def grab(self):
        ppm = subprocess.run(["grim", "-t", "ppm", "-"], capture_output=True, check=True).stdout
        _, size, _, pixels = ppm.split(b"\n", 3)
        return Image.frombytes("RGB", tuple(map(int, size.split())), pixels)

    def switch_scheme(self, scheme, seen_at):
        """Sets the colour scheme, and waits until a pixel of the background has it."""
        self.reconfigure(f'[atmosphere]\nscheme = "{scheme}"')
        eventually(lambda: (sum(self.grab().getpixel(seen_at)) > 384) == (scheme == "light"))

    def screenshot(self, name):
        """Waits until nothing moves, then saves and returns a screenshot."""

        def still():
            before, screen = self.items(), self.grab()
            return self.items() == before and screen == self.grab() and screen

        screen = eventually(still)
        screen.save(Path(os.environ["SCREENSHOTS"], f"{name}.png"), compress_level=1)
        return screen
