"""Visits every state of the shell, saves a screenshot to $SCREENSHOTS, and checks contrast and button sizes."""

import itertools
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from hardware import charge
from laptop import Laptop
from person import DESKTOP, PHONE, PHONE_ON_ITS_SIDE, most_common_colour, surface, sway
from PIL import Image, ImageColor, ImageDraw
from support import HOLD, PROGRAM, believes, call, eventually, run, souveraine
from test_lock import Locking

REQUEST = "Pin Photos, remember that the kiln fires on Fridays, and make it feel like the ocean."
TOOL_CALLS = [
    surface("dock.pin", app="photos"),
    ("memory", {"command": "append", "path": "reference/kiln", "content": "The kiln fires on Fridays."}),
    ("atmosphere", {"name": "ocean"}),
]
ANSWER = "Photos is on your dock, and I will remember that the kiln fires on **Fridays**. Mind the tide."
THOUGHTS = [
    ("inbox", {"content": "Nothing reminds you to load the kiln the night before.", "urgency": "high"}),
    ("inbox", {"content": "The glaze notes could use a page of their own.", "urgency": "low"}),
]
SHOWCASE = """## A slow firing

1. Candle overnight at `90 °C`
2. Climb to [cone 10](https://example.org), and *hold*

| Glaze | Cone |
|---|---|
| Celadon | 10 |

```sh
kiln fire --ramp 60 --hold 20m
```"""


def contrast(*colours):
    def luminance(colour):
        linear = [it / 12.92 if it <= 0.04045 else ((it + 0.055) / 1.055) ** 2.4 for it in (c / 255 for c in colour)]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


def status(pid, field):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"\n{field}:")[1].split()[0])


class Scene(Laptop):
    scheme = "dark"

    def populate(self):
        self.cell = self.hardware.battery(86)
        self.start_neighbours()
        self.colours = f'[atmosphere]\nscheme = "{self.scheme}"\n'
        self.model.configure(self.home, self.colours + "[consciousness]")
        self.start_shell()
        self.service = self.start_service()
        for level in (84, 80, 79, 73, 70, 64):
            self.hardware.change(self.cell, **charge(level))
            believes("battery.level", level)
        self.see("I am Souveraine")
        self.pin("files", "web", "notes", "music")
        run(PROGRAM, "agent", "set", "--context-window", "16000")

    def start_neighbours(self):
        self.network = self.start_network("full")

    def send_request(self):
        self.model.script(["<think>Three things, and none needs consent.</think>", *TOOL_CALLS], [ANSWER])
        self.model.script([HOLD, *THOUGHTS], ["Noted."])
        self.say(REQUEST)
        self.see("Reflecting", "bar")
        self.model.released.release()
        self.see("An urgent thought")
        self.miss("Reflecting")
        self.reconfigure(self.colours)

    def ask_consent(self):
        self.model.script(
            [("write", {"path": "/srv/studio/firings.md", "content": "Friday: cone 10"})], ["Left as it is."]
        )
        self.say("Note the firing in the studio log")
        self.find("Allow once")

    def check_screen(self, state, window=None, rests=True):
        if rests:
            self.rest()
        screen = self.screenshot(f"{type(self).__name__}-{self.scheme}-{state}")
        # A sheet or a request covers the backdrop, whose text is then not on the screen.
        windows = [window] if window else ["bar", "dock", "panel", "apps"]
        for item in (item for name in windows for item in self.items(name) if item["isReady"]):
            x, y, width, height = item["box"]
            if item["isButton"] and self.size != DESKTOP:
                self.assertGreaterEqual(min(item["size"]), 44, item)
            if item["text"] and height > 10:
                ground = most_common_colour(screen.crop((x, y, x + width, y + height)))
                self.assertGreaterEqual(contrast(ground, ImageColor.getrgb(item["color"])), 4.5, item)


class OnADesktop(Scene):
    def test_every_state(self):
        self.populate()
        self.check_screen("first-run")
        self.send_request()
        self.check_screen("calls")
        self.click("Today tab")
        self.check_screen("thoughts")
        self.click(f"Dismiss: {THOUGHTS[1][1]['content']}")
        self.miss("Dismiss")
        self.click("Talk tab")
        self.talk()
        self.pages()
        self.desk()
        self.troubles()

    def talk(self):
        self.model.script([SHOWCASE, HOLD])
        self.say("How do I fire it?")
        self.see("--hold 20m")
        self.write(".souveraine/shell.json", '{"motion": false}')
        self.check_screen("streaming")
        self.model.released.release()
        self.miss("Stop")
        self.ask_consent()
        self.check_screen("consent", "consent")
        self.click("Refuse")
        self.see("Left as it is.")
        self.click("Write a file")
        self.check_screen("refused")
        run(PROGRAM, "agent", "create", "Mira")
        self.click("Conversations and search")
        self.see("Talk to Mira")
        self.check_screen("conversations")
        self.click("Search talk and memory")
        self.type("kiln")
        self.see("reference/kiln.md")
        self.check_screen("search")

    def pages(self):
        run(PROGRAM, "remind", "every thursday at 18:00", "Load the kiln")
        run(PROGRAM, "todo", "add", "Mix a batch of celadon")
        self.click("Today tab")
        self.see("Load the kiln")
        self.check_screen("today")
        self.click("Cancel: Load the kiln")
        eventually(lambda: souveraine("schedule", "list") == [])

        self.click("Body tab")
        self.see("The battery, in")
        self.click("Battery")
        self.see("% sure. ")
        self.check_screen("body")
        self.hardware.add("hwmon", "hwmon0", name="coretemp", temp1_input=90_000)
        believes("strain.thermal", "high")
        self.see("Strained", "bar")
        self.check_screen("strained")

        self.click("Memory tab")
        self.see("persona")
        self.check_screen("memory")
        self.click("persona")
        self.see("for the long run")
        self.check_screen("memory-file")
        self.click("Back")
        self.click("Changes")
        self.click("Append to reference/kiln.md")
        self.see("The kiln fires on Fridays.")
        self.check_screen("memory-change")
        self.tab_to("Revert this change")
        self.click("Revert this change")
        self.see("Files")
        self.assertNotIn("reference/kiln.md", run(PROGRAM, "memory", "ls"))

    def desk(self):
        # A nearly white theme colour, to check that text stays readable.
        souveraine("atmosphere", "set", "#f8f8f8")
        self.click("Close")
        self.pin("foot", "footclient", "foot-server")
        self.hardware.change(self.cell, **charge(9))
        danger = souveraine("atmosphere")["colors"]["error"]
        eventually(lambda: any((it["text"], it["color"]) == ("9%", danger) for it in self.items("bar")))
        self.click("Notes", "dock", "button3")
        self.check_screen("dock", rests=False)
        if self.size == DESKTOP:
            self.keys("Escape")
        else:
            self.click("Close the menu")
        souveraine("atmosphere", "set", "forest")
        self.click("All apps")
        self.check_screen("apps")

    def troubles(self):
        self.ipc("panel", "open")
        self.ipc("report", "locked", "true")
        self.see("Kept private")
        self.check_screen("locked")
        self.ipc("report", "locked", "false")
        self.miss("Kept private")
        self.service.terminate()
        self.service.wait()
        self.see("The agent is away")
        self.say("Are you there?")
        self.check_screen("unsent")
        self.service = self.start_service()
        self.click("New conversation")
        self.see("What is on your mind?")
        self.model.shutdown()
        self.model.server_close()
        self.network.kill()
        self.network = self.start_network("none")
        self.see("No network")
        self.check_screen("no-network")

        self.network.kill()
        self.write(".souveraine/config.toml", self.colours)
        self.service.terminate()
        self.see("The agent is away")
        self.check_screen("no-service")
        self.service.wait()
        self.start_service()
        self.see("No model to think with")
        self.check_screen("no-model")


class OnAPhone(OnADesktop):
    size = PHONE
    scheme = "light"


class OnItsSide(OnADesktop):
    size = PHONE_ON_ITS_SIDE


class Controls(Scene):
    def test_every_page(self):
        self.hardware.battery(64)
        self.start_everything()
        for number, title in enumerate(("Mail", "Glaze recipes", "Firing schedule"), 1):
            self.open_window(title, number)
        self.write(".souveraine/shell.json", '{"motion": false}')
        self.begin()
        for size, self.scheme in itertools.product((DESKTOP, PHONE), ("dark", "light")):
            self.resize(size)
            self.reconfigure(f'[atmosphere]\nscheme = "{self.scheme}"')
            form = "phone" if size == PHONE else "desktop"
            self.click("Quick settings", "bar")
            self.see("Balanced")
            self.check_screen(form, "controls")
            for page in ("Wi-Fi networks", "Bluetooth devices", "Sound devices", "Session", "Menu of Kiln"):
                self.click(page)
                self.find("Back")
                self.check_screen(f"{form}-{page.split()[0].lower()}", "controls")
                self.click("Back")
            self.click("Close")
            self.check_screen(f"{form}-bar", "bar")
            self.press("volume-up")
            self.see("Volume", "osd")
            self.screenshot(f"Controls-{self.scheme}-{form}-osd")


class AtRest(Laptop):
    def test_an_idle_shell_draws_nothing(self):
        self.hardware.battery(64)
        self.start_everything()
        self.begin()
        self.pin("foot")
        self.model.script([surface("dock.pin", app="files")], ["Done"])
        self.say("Pin files")
        self.see("Pin to the dock")
        self.miss("Thinking")
        self.assert_idle("the panel open, with the caret in the composer")
        self.click("Quick settings", "bar")
        self.see("Slow Firing", "controls")
        self.rest()
        self.assert_idle("the quick settings open")
        self.ipc("panel", "close")
        self.open_window("Firing schedule", 1)
        self.see("Firing schedule", "bar")
        self.assert_idle("every sheet closed")

    def test_memory_and_start_time(self):
        # These are the figures of docs/performance.md, so the shell runs without the probe.
        self.hardware.battery(64)
        self.start_everything()
        self.start_service()
        # With a conversation, the panel does not open by itself.
        run(PROGRAM, "ask", "Hello")
        self.config = "-p", shutil.copytree("qml-bridge", self.home / "shell")
        first, *later = (self.time_first_frame() for _ in range(4))
        self.launch("qs", *self.config)
        eventually(lambda: call("tray.list").get("result"))
        eventually(lambda: self.grab() == self.grab())
        bridge = run("pgrep", "--parent", str(self.shell.pid), "--exact", "souveraine")
        print(f"first frame after {first:.2f} s, then after {statistics.median(later):.2f} s", end=" ... ")
        for name, pid in (("shell", self.shell.pid), ("bridge", bridge)):
            resident, anonymous = (status(pid, field) / 1024 for field in ("VmRSS", "RssAnon"))
            print(f"{name}: {resident:.1f} MiB resident, {anonymous:.1f} MiB anonymous", end=" ... ", flush=True)

    def time_first_frame(self):
        """The seconds from starting the shell until it hands the compositor its first buffer."""
        variables = {"PATH": f"{Path(PROGRAM).parent}:/usr/bin", "QS_ICON_THEME": "Adwaita", "WAYLAND_DEBUG": "client"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        start = time.monotonic()
        with subprocess.Popen(["timeout", "40", "qs", *self.config], env=os.environ | variables, **pipes) as shell:
            has_drawn = any(b".attach(wl_buffer" in line for line in shell.stdout)
            seconds = time.monotonic() - start
            shell.terminate()
        self.assertTrue(has_drawn)
        return seconds

    def assert_idle(self, state):
        self.screenshot("idle")
        frames, wakes = eventually(self.measure_idle_activity)
        print(f"{state}: {frames} frames and {wakes} wake-ups in 5 s", end=" ... ", flush=True)
        self.assertEqual(frames, 0)
        # Qt expires a few caches some seconds after their last use. Quickshell also wakes for each change in a parent
        # folder of the desktop entries, which is why the home is not in a folder that the host shares.
        self.assertLess(wakes, 5)

    def measure_idle_activity(self):
        """Counts frames and wake-ups over five seconds. Returns False if the clock's minute changed meanwhile."""

        def frames():
            return sum(window["frames"] for window in self.windows())

        minute, drawn = (time.time() - 1) // 60, frames()
        self.assertGreater(drawn, 0)
        time.sleep(0.5)
        woken = status(self.shell.pid, "voluntary_ctxt_switches")
        time.sleep(5)
        woken, drawn = status(self.shell.pid, "voluntary_ctxt_switches") - woken, frames() - drawn
        return (time.time() + 1) // 60 == minute and (drawn, woken)


class Portraits(Scene, Locking):
    """`make screenshots` copies these into docs/."""

    def start_neighbours(self):
        self.start_everything()
        self.open_window("Glaze recipes", 1)
        self.open_window("Firing schedule", 2)
        sway("workspace 3")

    def take(self):
        self.rest()
        return self.screenshot("portrait")

    def set_colours(self, scheme, atmosphere):
        self.reconfigure(f'[atmosphere]\nscheme = "{scheme}"')
        souveraine("atmosphere", "set", atmosphere)

    def test_portraits(self):
        self.resize(DESKTOP, scale=2)
        self.write(".souveraine/shell.json", '{"motion": false}')
        self.populate()
        self.send_request()
        run("notify-send", "--app-name=Kiln", "--expire-time=0", "Cone 10 reached", "Holding for 20 minutes.")
        self.see("Cone 10 reached")
        talk = self.take()
        self.click("Notifications, 2 unread", "bar")
        self.miss("unread")
        self.click("All apps")
        eventually(lambda: any(window["hasKeyboard"] for window in self.windows("apps")))
        self.type("fire")
        self.see("kiln fires", "apps")
        launcher = self.take()
        self.set_colours("light", "default")
        self.click("Quick settings", "bar")
        self.see("Balanced")
        arrange([talk], [self.take(), launcher], radius=24, gap=32).save(Path(os.environ["SCREENSHOTS"], "shell.png"))

        self.resize(PHONE, scale=2)
        self.see("Workspace", "controls")
        controls = self.take()
        self.click("Close")
        sway("[app_id=notes] kill")
        self.find("Photos", "dock")
        home = self.take()
        self.set_colours("dark", "ocean")
        self.click("Agent", "bar")
        self.see("An urgent thought")
        talk = self.take()
        self.ask_consent()
        consent = self.take()
        self.click("Refuse")
        self.see("Left as it is.")
        self.click("Quick settings", "bar")
        self.click("Session")
        self.click("Lock")
        self.see("Password", "lock")
        screens = [home, controls, talk, consent, self.take()]
        self.unlock()
        self.assertEqual([screen.size for screen in screens], [(720, 1440)] * 5)
        arrange(screens, radius=32, gap=48).save(Path(os.environ["SCREENSHOTS"], "phone.png"), optimize=True)


def arrange(*rows, radius, gap):
    """Lays rows of screens out on a transparent sheet. The later rows shrink to the width of the first."""
    width = sum(screen.width + gap for screen in rows[0]) - gap
    sizes = [(each := (width + gap) // len(row) - gap, each * row[0].height // row[0].width) for row in rows]
    sheet, top = Image.new("RGBA", (width, sum(height + gap for _, height in sizes) - gap)), 0
    for row, size in zip(rows, sizes, strict=True):
        for index, screen in enumerate(row):
            sheet.paste(framed(screen.resize(size, Image.LANCZOS), radius), (index * (size[0] + gap), top))
        top += size[1] + gap
    return sheet


def framed(screen, radius):
    """Rounds a screen's corners and outlines it. Both are drawn four times as large, for smooth edges."""
    size = screen.width * 4, screen.height * 4
    corners, edge = Image.new("L", size), Image.new("RGBA", size, "#80808000")
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, *size), radius * 4, fill=255)
    ImageDraw.Draw(edge).rounded_rectangle((0, 0, *size), radius * 4, outline="#808080", width=8)
    screen.putalpha(corners.reduce(4))
    screen.alpha_composite(edge.reduce(4))
    return screen
