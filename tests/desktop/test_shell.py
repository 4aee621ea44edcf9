"""The shell in real Quickshell under sway, with real typing. Screenshots go to $SCREENSHOTS."""

import json
import os
import re
import subprocess
from pathlib import Path

from desktop import Desktop
from PIL import Image, ImageColor
from support import HOLD, PROGRAM, eventually, run, source, souveraine

LOADED = "Configuration Loaded"
SENTENCE = "Pin foot to my dock, remember that the kiln fires on Fridays, and make it feel like the ocean."


class Shell(Desktop):
    def tearDown(self):
        log = (self.home / "shell.log").read_text()
        self.assertNotRegex(log, r"(?m)^.*(WARN|ERROR).*(\.qml|qml:|scene)", "the shell has no QML warning")

    def start_shell(self, *command):
        log = self.home / "shell.log"
        loads = log.read_text().count(LOADED) if log.exists() else 0
        shell = self.start("shell", *(command or (PROGRAM, "shell")))
        eventually(lambda: log.read_text().count(LOADED) > loads)
        return shell

    def panel(self):
        return json.loads(run("qs", "-c", "souveraine", "ipc", "call", "panel", "transcript"))

    def texts(self, kind):
        return [row["text"] for row in self.panel()["rows"] if row["kind"] == kind]

    def type(self, text):
        size = json.loads(run("swaymsg", "-t", "get_outputs"))[0]["rect"]
        self.click(size["width"] - 200, size["height"] - 126)
        run("wtype", "-s", "300", text, "-k", "Return")

    def click(self, x, y):
        actions = [f"set {x} {y}", "press button1", "release button1"]
        run("swaymsg", "; ".join(f"seat seat0 cursor {action}" for action in actions))

    def screenshot(self, name):
        path = Path(os.environ["SCREENSHOTS"], f"{name}.png")
        run("grim", path)
        with Image.open(path) as image:
            return image.convert("RGB")

    def assert_shows_atmosphere(self, name):
        """Waits until the fade has ended, and gives the screen."""
        wanted = {ImageColor.getrgb(souveraine("atmosphere")["colors"][role]) for role in ("surface", "primary")}

        def look():
            screen = self.screenshot(name)
            return wanted <= {colour for _, colour in screen.getcolors(1 << 24)} and screen

        return eventually(look)

    def test_one_sentence_pins_remembers_and_recolours(self):
        service = self.start_service()
        run(PROGRAM, "shell", "--install")
        shell = self.start_shell("qs", "-c", "souveraine")
        eventually(lambda: souveraine("surface", "state", "dock"))
        before = self.assert_shows_atmosphere("before")
        self.model.script(
            [
                ("surface", {"command": "call", "method": "dock.pin", "args": {"app": "foot"}}),
                ("memory", {"command": "append", "path": "reference/kiln", "content": "The kiln fires on Fridays."}),
                ("atmosphere", {"name": "ocean"}),
            ],
            ["Foot is on your dock, ", HOLD, "and I will remember that the kiln fires on **Fridays**. Mind the tide."],
        )
        self.type(SENTENCE)
        eventually(lambda: self.texts("assistant") == ["Foot is on your dock, "])
        self.model.released.release()
        eventually(lambda: self.texts("assistant")[0].endswith("Mind the tide."))

        self.assertEqual(self.texts("user"), [SENTENCE])
        self.assertEqual([row["status"] for row in self.panel()["rows"] if row["kind"] == "call"], ["done"] * 3)
        self.assertEqual(self.panel()["atmosphere"], "ocean_depths")
        after = self.assert_shows_atmosphere("main-job")
        self.assertNotEqual(before.getpixel((5, 5)), after.getpixel((5, 5)))
        memory = souveraine("agent", "show")["memory_dir"]
        run("git", "-C", memory, "verify-commit", "HEAD")
        self.assertIn("+The kiln fires on Fridays.", run("git", "-C", memory, "show", "HEAD"))

        rows = self.panel()["rows"]
        for process in (shell, service):
            process.terminate()
            process.wait()
        self.start_shell()
        self.assertFalse(self.panel()["online"])
        self.screenshot("offline")
        self.start_service()
        eventually(lambda: self.panel()["rows"] == rows)
        self.assertEqual(eventually(lambda: souveraine("surface", "state", "dock")), {"pinned": ["foot"]})
        self.assertEqual(souveraine("surface", "call", "dock.unpin", '{"app": "foot"}')["status"], "done")

    def test_either_side_restarts_in_the_middle_of_a_turn(self):
        service = self.start_service()
        self.model.script(["Once ", HOLD, "upon a time"], ["Never finished", HOLD])
        self.start("ask", PROGRAM, "ask", "A story", stdin=subprocess.DEVNULL)
        eventually(lambda: self.model.requests)
        shell = self.start_shell()
        eventually(lambda: self.texts("assistant") == ["Once "])
        self.screenshot("running")
        run("pkill", "--parent", str(shell.pid), "--exact", "souveraine")
        self.model.released.release()
        eventually(lambda: self.texts("assistant") == ["Once upon a time"] and self.panel()["online"])

        self.type("Another")
        eventually(lambda: "Never finished" in self.texts("assistant"))
        service.kill()
        eventually(lambda: not self.panel()["online"])
        self.start_service()
        eventually(lambda: self.texts("notice") == ["The service stopped in the middle of this turn."])
        self.assertEqual(self.texts("user"), ["A story", "Another"])
        eventually(lambda: souveraine("surface", "state", "dock"))

    def test_no_text_makes_the_shell_fetch_anything(self):
        self.start_service()
        self.start_shell()
        bait = f'<img src="{self.model.url}/bait"> ![cat]({self.model.url}/bait)'
        showcase = "\n\n## Glazes\n- celadon, `cone 10`\n- [tenmoku](https://example.org)\n\n```\nfire --slow\n```"
        self.model.script([(bait, {"name": bait})], [bait, showcase])
        eventually(lambda: self.panel()["online"])
        self.type(bait)
        eventually(lambda: re.search("fire --slow", "".join(self.texts("assistant"))))
        souveraine("atmosphere", "set", "forest")
        self.assert_shows_atmosphere("markdown")
        self.assertNotIn("/bait", self.model.fetched)

    def test_a_low_battery_shows_in_the_bar(self):
        self.hardware.battery(10)
        self.start_service()
        self.start_shell()
        eventually(lambda: source("shell")["health"] == "live")
        low = ImageColor.getrgb(souveraine("atmosphere")["colors"]["error"])
        eventually(lambda: low in {colour for _, colour in self.screenshot("battery").getcolors(1 << 24)})


class Keyring(Desktop):
    def test_a_key_comes_from_a_keyring_that_starts_later(self):
        self.model.configure(self.home, 'api_key = "${KEYRING:bifrost}"')
        self.start_service()
        keyring = self.start("keyring", "gnome-keyring-daemon", "--foreground", "--unlock", stdin=subprocess.PIPE)
        keyring.stdin.write(b"password")
        keyring.stdin.close()
        eventually(lambda: "org.freedesktop.secrets" in run("busctl", "--user", "list", "--acquired"))
        advice = re.search("`(.*)`", souveraine("status")["neighbours"][0]["detail"])[1]
        run(*advice.split(), input="sk-kept")
        run(PROGRAM, "ask", "hello")
        self.assertEqual(self.model.requests[0]["headers"]["authorization"], "Bearer sk-kept")
