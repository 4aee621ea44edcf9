"""Short runs of the shell on other compositors than sway."""

from compositor import OnAnotherCompositor
from support import believes, eventually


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
