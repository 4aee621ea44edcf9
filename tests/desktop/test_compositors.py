"""Short runs of the shell on other compositors than sway."""

import os

from compositor import OnAnotherCompositor
from person import PHONE
from support import believes, eventually, run


class OnLabwc(OnAnotherCompositor):
    # The size of every headless output, unless it is configured.
    size = (1280, 720)

    def test_apps_are_started_switched_and_closed(self):
        self.start_compositor("labwc")
        self.plug_in_pointer()
        # Without a keyboard that stays, the seat has none between two runs of wtype.
        self.start("keyboard", "wtype", "-s", "2000000000")
        self.begin()
        self.see("Souveraine", "bar")
        self.click("Say something")
        self.say("Hello")
        self.see("Hello | ok")
        self.click("Close")
        for text, app in (("ntoes", "notes"), ("music", "music")):
            self.click("All apps")
            self.find("Close", "apps")
            self.say(text)
            believes("user.focus", app)
            eventually(lambda: not self.windows("apps"))

        self.click("Windows", "dock")
        self.see("Music", "windows")
        self.see("Notes", "windows")
        self.screenshot("labwc")
        self.keys("Return")
        believes("user.focus", "notes")
        eventually(lambda: not self.windows("windows"))
        self.click("Windows", "dock")
        self.find("Close", "windows")
        self.keys("Delete")
        self.miss("Music", "dock")


class OnPhoc(OnAnotherCompositor):
    """Uses no keys but squeekboard's. A virtual pointer stands for the finger, as there is no virtual touch screen."""

    size = PHONE
    KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")

    def start_phone(self):
        self.write("phoc.ini", "[core]\nxwayland=false\n[output:HEADLESS-1]\nmode=720x1440\nscale=2\n")
        self.start_compositor("phoc", "-C", self.home / "phoc.ini")
        self.plug_in_pointer()
        os.environ["GSETTINGS_BACKEND"] = "keyfile"
        run("gsettings", "set", "org.gnome.desktop.a11y.applications", "screen-keyboard-enabled", "true")
        self.start("squeekboard", "squeekboard")
        eventually(lambda: "sm.puri.OSK0" in run("busctl", "--user", "list", "--acquired"))

    def wait_for_keyboard(self, is_up):
        question = "busctl", "--user", "get-property", "sm.puri.OSK0", "/sm/puri/OSK0", "sm.puri.OSK0", "Visible"
        eventually(lambda: run(*question) == f"b {str(is_up).lower()}")

    def keyboard_top(self):
        """Finds the keyboard on the screen by its pale ground, below the dark shell."""
        screen = self.grab().resize(self.size)
        return next((y for y in range(400, self.size[1]) if min(screen.getpixel((0, y))) > 200), None)

    def tap_in(self, field, window, text):
        """Taps a field, which must stay above the keyboard, and then the keys of some letters."""
        self.click(field, window)
        top = eventually(self.keyboard_top)
        eventually(lambda: self.find(field, window)[1] + 22 <= top)
        for count, letter in enumerate(text, 1):
            row, keys = next((row, keys) for row, keys in enumerate(self.KEYS) if letter in keys)
            self.point(180 + 36 * (keys.index(letter) - (len(keys) - 1) / 2), top + (row + 0.5) * (720 - top) / 4)
            self.press()
            typed = (field, text[:count])
            eventually(lambda typed=typed: typed in [(it["name"], it["text"]) for it in self.items(window)])

    def test_a_phone_is_used_without_a_keyboard(self):
        self.start_phone()
        self.begin()
        self.see("Souveraine", "bar")
        self.tap_in("Say something", "panel", "hi")
        self.click("Send")
        self.see("hi | ok")
        self.screenshot("phoc-talk")
        self.click("Hide the keyboard")
        self.click("Today tab")
        self.wait_for_keyboard(False)
        self.click("Close")

        self.click("All apps")
        self.tap_in("Find an app, a window or a memory", "apps", "ntoes")
        self.screenshot("phoc-launcher")
        self.click("Notes", "apps")
        believes("user.focus", "notes")
        self.wait_for_keyboard(True)
        self.click("Keyboard")
        self.wait_for_keyboard(False)
        self.screenshot("phoc-app")
        self.click("All apps")
        self.click("Music", "apps")
        believes("user.focus", "music")

        self.click("Home")
        self.wait_for_keyboard(False)
        self.find("Notes", "dock")
        self.screenshot("phoc-home")
        self.click("All apps")
        self.find("Close", "apps")
        self.wait_for_keyboard(False)
        self.tap_in("Find an app, a window or a memory", "apps", "a")
        self.click("Close")
        self.click("Notes", "dock")
        believes("user.focus", "notes")
        self.assertEqual(self.windows("home"), [])

        self.click("Windows")
        self.see("Notes", "windows")
        self.screenshot("phoc-switcher")
        self.click("Music: foot")
        believes("user.focus", "music")
        self.click("Windows")
        self.click("Close Notes: foot")
        self.miss("Notes", "windows")
        self.click("Close Music: foot")
        self.see("No open windows")
