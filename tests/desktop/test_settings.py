"""The settings page, shell.json and the wallpaper."""

import colorsys
import json
import os
import re
from pathlib import Path

from person import PHONE
from PIL import Image, ImageColor, ImageDraw, ImageOps
from support import PROGRAM, Handler, call, eventually, run, souveraine
from test_lock import Locking

RED, GREEN, BLUE = (200, 30, 30), (30, 160, 60), (30, 60, 200)
PARTS = "Lock screen", "Volume and brightness popup", "Notifications", "Launcher", "Backdrop", "Dock", "Bar"


def state(surface):
    return souveraine("surface", "state", surface)


def atmosphere(key="name"):
    return json.loads((Path.home() / ".souveraine/state/atmosphere.json").read_text())[key]


def dunes():
    picture = ImageOps.colorize(Image.linear_gradient("L"), "#e8833a", "#fff1d6").resize((1600, 1000))
    ridge = [(0, 800), (450, 480), (800, 760), (1150, 560), (1600, 850), (1600, 1000), (0, 1000)]
    ImageDraw.Draw(picture).polygon(ridge, "#7a3418")
    return picture


class Configured(Locking):
    """The user has a password, so the page offers the lock's idle time."""

    def setUp(self):
        super().setUp()
        self.file = self.home / ".souveraine/shell.json"

    def saved(self):
        return json.loads(self.file.read_text(encoding="utf-8-sig"))

    def open_settings(self):
        self.begin()
        self.ipc("panel", "page", "settings")

    def paint(self, path, picture):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (Image.new("RGB", (640, 400), picture) if isinstance(picture, tuple) else picture).save(self.home / path)

    def shows(self, colour, at=(100, 400)):
        eventually(lambda: self.grab().getpixel(at) == colour)

    def portraits(self, name):
        self.paint("Pictures/dunes.jpg", dunes())
        self.open_settings()
        self.screenshot(f"settings-{name}-dark")
        self.click("Light")
        eventually(lambda: atmosphere("scheme") == "light")
        self.click("Wallpaper", "settings")
        self.click("dunes.jpg")
        eventually(lambda: atmosphere().startswith("#"))
        self.screenshot(f"wallpaper-{name}-light")
        self.click("Back")
        self.see("Launcher")
        self.screenshot(f"settings-{name}-light")


class SettingsFile(Configured):
    def test_a_file_as_people_save_it_is_read_and_keeps_what_is_theirs(self):
        self.paint("Bilder/red #1.png", RED)
        real = self.home / "dotfiles.json"
        written = {"Dock": "False", "Wallpaper": " ~/Bilder/red #1.png", "lock-after": "45 min", "osd": "maybe"}
        written["mine"] = {"a": [1]}
        text = json.dumps(written, indent="\t").replace("\n", "\r\n")
        real.write_bytes(text.encode("utf-8-sig"))
        self.file.symlink_to(real)
        self.open_settings()
        self.shows(RED)
        self.see("45 min")
        self.see("osd in shell.json is ignored: it must be true or false.")
        self.assertEqual(self.windows("dock"), [])

        self.tab_to("Dock")
        self.keys("space")
        eventually(lambda: self.windows("dock"))
        self.assertTrue(self.file.is_symlink())
        self.assertEqual(self.saved(), written | {"Dock": True})
        self.assertIn(b'\r\n\t"Dock": true,\r\n', real.read_bytes())

        for broken, reason in (
            (b'{"bar": false,}', "is not valid JSON"),
            ('{"bar": false}'.encode("utf-16"), "must be UTF-8"),
            (b"[]", "must hold one object"),
        ):
            real.write_bytes(broken)
            self.see(f"shell.json {reason}")
            self.assertIn(reason, call("parts.set", part="dock", on=False)["reason"])
            self.assertEqual(real.read_bytes(), broken)
        self.shows(RED)

        real.write_text("{}")
        self.miss("shell.json")
        run("mount", "--bind", "--read-only", real, real)
        self.addCleanup(run, "umount", real)
        self.click("Bar", "settings")
        self.see("shell.json cannot be written")
        self.assertTrue(self.windows("bar"))

    def test_with_no_service_and_no_folder_every_part_can_be_turned_off_and_on(self):
        self.file = self.home / "new/folder/shell.json"
        self.start_shell(SOUVERAINE_CONFIG_DIR=str(self.file.parent))
        self.ipc("panel", "page", "settings")
        self.click("5", "settings")
        self.click("Hide the dock until it is needed")
        eventually(lambda: self.file.exists() and self.saved() == {"lock_after": 5, "dock_hides": True})
        for count, part in enumerate(PARTS, 1):
            self.click(part, "settings")
            eventually(lambda count=count: list(self.saved().values()).count(False) == count)

        self.shell.terminate()
        self.shell.wait()
        self.start_service()
        self.start_shell(SOUVERAINE_CONFIG_DIR=str(self.file.parent))
        eventually(lambda: state("parts"))
        self.assertEqual([it["name"] for it in self.windows() if it["items"]], ["panel"])
        self.assertEqual(call("wallpaper.list")["code"], "unknown_method")
        self.ipc("panel", "page", "settings")
        self.click("Bar", "settings")
        eventually(lambda: self.windows("bar"))
        self.assertNotIn("org.freedesktop.Notifications", run("busctl", "--user", "list", "--acquired"))

    def test_the_agent_changes_parts_with_undo_and_asks_before_it_weakens_the_lock(self):
        self.begin()
        eventually(lambda: state("parts"))
        self.assertEqual(call("parts.set", part="dock", on=False)["status"], "done")
        eventually(lambda: not self.windows("dock"))
        souveraine("undo")
        eventually(lambda: self.windows("dock"))
        for part in ("lock", "bar"):
            self.assertEqual(call("parts.set", part=part, on=False)["code"], "invalid_argument")

        agent = self.start("agent", PROGRAM, "surface", "call", "parts.disable", '{"part": "lock"}', "--as", "agent")
        self.click("Allow once")
        self.assertEqual(agent.wait(timeout=40), 0)
        self.assertIs(state("parts")["on"]["lock"], False)
        souveraine("undo")
        self.assertEqual(self.saved(), {"dock": True})

    def test_the_model_is_chosen_from_the_list(self):
        self.open_settings()
        self.click("Model", "settings")
        self.find("scripted", "settings")
        self.assertNotRegex(self.words(), "<|souveraine init")
        self.screenshot("model-unlisted")
        self.click("Back")
        self.model.RequestHandlerClass = Listing
        self.click("Model", "settings")
        self.see("potter-large")
        self.screenshot("model-desktop-dark")
        self.say("LARGE")
        config = self.home / ".souveraine/config.toml"
        eventually(lambda: 'primary_model = "potter-large"' in config.read_text())

        self.keys("Escape")
        run(PROGRAM, "agent", "set", "--model", "scripted", "--no-check")
        self.click("Model", "settings")
        self.see("has its own: scripted")
        self.click("potter-small")
        self.see("has its own: potter-small")
        self.assertIn('primary_model = "potter-large"', config.read_text())

    def test_portraits(self):
        self.portraits("desktop")


class Listing(Handler):
    def do_GET(self):
        if self.path != "/v1/models":
            return super().do_GET()
        self.send_response(200)
        self.end_headers()
        models = [{"id": it} for it in ("scripted", "potter-small", "potter-large")]
        self.wfile.write(json.dumps({"data": models}).encode())


class Wallpaper(Configured):
    def type_path(self, path):
        self.keys("ctrl+a")
        self.say(path)

    def has_hue_of(self, colour):
        def hue(rgb):
            return colorsys.rgb_to_hsv(*rgb)[0]

        eventually(lambda: (name := atmosphere())[0] == "#" and abs(hue(ImageColor.getrgb(name)) - hue(colour)) < 0.03)

    def test_the_colours_follow_a_new_picture_and_never_a_later_choice(self):
        mostly_grey = Image.new("RGB", (4000, 1000), (90, 90, 92))
        mostly_grey.paste(GREEN, (1300, 0, 2000, 1000))
        self.paint("Pictures/moss.png", mostly_grey)
        self.paint("Pictures/blue.png", BLUE)
        self.open_settings()
        first = atmosphere()
        self.click("Wallpaper", "settings")
        self.click("moss.png")
        # It is cropped at both sides, and not squeezed.
        self.shows(GREEN, at=(100, 400))
        self.has_hue_of(GREEN)
        self.click("Drawn hills")
        eventually(lambda: atmosphere() == first)

        run(PROGRAM, "atmosphere", "hold")
        self.click("blue.png")
        self.shows(BLUE)
        taken = self.home / ".local/state/quickshell/by-shell/souveraine/wallpaper-colours.json"
        eventually(lambda: "blue.png" in taken.read_text())
        self.assertEqual(atmosphere(), first)
        run(PROGRAM, "atmosphere", "release")
        self.click("moss.png")
        self.has_hue_of(GREEN)

        run(PROGRAM, "atmosphere", "set", "ocean")
        chosen = atmosphere()
        self.shell.terminate()
        self.shell.wait()
        self.start_shell()
        self.shows(GREEN)
        eventually(lambda: state("wallpaper"))
        self.assertEqual(call("wallpaper.set", picture="none")["status"], "done")
        eventually(lambda: "moss.png" not in taken.read_text())
        self.assertEqual(atmosphere(), chosen)

    def test_a_bad_file_is_explained(self):
        self.write("broken.png", "not a picture")
        os.mkfifo(self.home / "pipe.png")
        self.open_settings()
        self.click("Wallpaper", "settings")
        self.type_path("~/pipe.png")
        self.see("There is no file ~/pipe.png", "settings")
        self.type_path("~/broken.png")
        self.see("~/broken.png cannot be shown", "backdrop")
        self.screenshot("wallpaper-broken")
        self.type_path("https://example.org/a.png")
        self.see("must be a path that starts with / or ~/")
        self.paint("broken.png", RED)
        self.type_path("~/broken.png")
        self.shows(RED)

        self.paint("thin.png", Image.new("RGB", (20000, 20), BLUE))
        self.type_path("~/thin.png")
        self.shows(BLUE)
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.shell.pid}/status").read_text())[1]
        self.assertLess(int(peak), 500_000)

        # Qt rightly logs the file that it could not decode.
        log = self.home / "shell.log"
        log.write_text(re.sub(r".*broken\.png.*\n", "", log.read_text()))

    def test_the_agent_sees_only_the_folders_of_wallpapers(self):
        self.paint("Pictures/passport.png", RED)
        self.paint("Pictures/Wallpapers/sea.png", BLUE)
        (self.home / "Pictures/Wallpapers/link.png").symlink_to("../passport.png")
        self.file.write_text('{"wallpaper": "~/Pictures/passport.png", "wallpaper_colors": false}')
        self.begin()
        self.assertEqual(eventually(lambda: state("wallpaper"))["picture"], "own")
        listed = call("wallpaper.list")["result"]["paths"]
        self.assertEqual([it for it in listed if not it.startswith("/usr/")], ["~/Pictures/Wallpapers/sea.png"])
        for name in ("passport.png", "missing.png", "Wallpapers/link.png", "Wallpapers/../passport.png"):
            self.assertIn("not a picture of", call("wallpaper.set", picture=f"~/Pictures/{name}")["reason"])

        for picture in (listed[0], "none"):
            self.assertEqual(call("wallpaper.set", picture=picture)["status"], "done")
        for colour in (BLUE, RED):
            souveraine("undo")
            self.shows(colour)
        self.assertEqual(state("wallpaper")["picture"], "own")


class SettingsOnAPhone(Configured):
    size = PHONE

    def test_portraits(self):
        self.portraits("phone")
        self.click("Bar", "settings")
        eventually(lambda: not self.windows("bar"))
        self.assertIn("needs the bar or the dock", call("parts.set", part="dock", on=False)["reason"])
        self.click("Dock", "settings")
        self.see("needs the bar or the dock")
        self.assertEqual(self.saved().get("dock"), None)
        self.tab_to("15")
        self.keys("Return")
        self.see("After 15 min")
        self.screenshot("settings-phone-idle")
