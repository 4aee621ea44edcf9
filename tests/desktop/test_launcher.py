"""The launcher, the dock and the window switcher."""

import json
import time

from person import PHONE, Person, ask_sway, most_common_colour, pinned, sway
from support import PROGRAM, call, eventually, run, souveraine

FIELD = "Find an app, a window or a memory"
RANKING = ".local/state/souveraine/launcher.json"


def open_windows(node=None):
    node = node or ask_sway("tree")
    return [node] if node.get("app_id") else [it for child in node["nodes"] for it in open_windows(child)]


def wait_for_focus(app):
    eventually(lambda: [it["app_id"] for it in open_windows() if it["focused"]] == [app])


class WithApps(Person):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.close_windows)

    def close_windows(self):
        if open_windows():
            sway("[app_id=.*] kill")
        eventually(lambda: not open_windows())

    def install(self, app, name, *lines):
        command = [] if any(it.startswith("Exec=") for it in lines) else [f"Exec=foot --app-id {app} cat"]
        entry = ["[Desktop Entry]", "Type=Application", f"Name={name}", *command, *lines, ""]
        self.write(f".local/share/applications/{app}.desktop", "\n".join(entry))

    def open_window(self, app, title):
        self.start(app, "foot", "--app-id", app, "--title", title, "cat")
        wait_for_focus(app)

    def open_sheet(self, name):
        eventually(lambda: not self.windows(name))
        self.ipc("panel", "page", name)
        self.find("Close", name)

    def search(self, text):
        """Replaces the launcher's text."""
        if not self.windows("apps"):
            self.open_sheet("apps")
            self.click(FIELD)
        self.wtype("-M", "ctrl", "-k", "a", "-m", "ctrl", "--", text)
        eventually(lambda: any(it["name"] == FIELD and it["text"] == text for it in self.items("apps")))

    def results(self):
        """The titles of the launcher's rows, from the top."""
        rows = [it for it in self.items("apps") if it["isButton"] and it["size"][0] > 200]
        return [it["name"] for it in sorted(rows, key=lambda it: it["box"][1])]

    def see_first(self, *titles):
        eventually(lambda: self.assertEqual(self.results()[: len(titles)], list(titles)) or True)

    def enter(self):
        self.keys("Return")
        eventually(lambda: not self.windows("apps"))


class Launcher(WithApps):
    def test_apps_are_found_despite_errors_among_a_thousand(self):
        for number in range(1000):
            self.install(f"filler{number}", f"Tool {number}", "GenericName=Utility", f"Keywords=extra;item{number};")
        self.install("firefox", "Firefox", "GenericName=Web Browser", "Keywords=internet;")
        self.install("writer", "LibreOffice Writer")
        self.install("editor", "Text Editor", "Name[fr]=Éditeur de texte")
        self.install("maps", "地図アプリ")
        self.install("absent", "Firefox Absent", "TryExec=/no/such/program")
        self.install("foreign", "Firefox Foreign", "OnlyShowIn=KDE;")
        self.start_shell(LANGUAGE="fr", LC_ALL="", LC_MESSAGES="fr_FR.UTF-8", LANG="C.UTF-8")
        for text, title in (
            ("friefox", "Firefox"),
            ("low", "LibreOffice Writer"),
            ("editeur", "Éditeur de texte"),
            ("intrenet", "Firefox"),
            ("text editor", "Éditeur de texte"),
            ("アプリ", "地図アプリ"),
            ("tool 742", "Tool 742"),
        ):
            self.search(text)
            self.see_first(title)
        self.search("firefox")
        eventually(lambda: self.results() == ["Firefox"])
        self.search("(.*[\\")
        self.see("No such app")

        self.search("kiln")
        (program := self.home / "kiln").symlink_to("/usr/bin/foot")
        self.install("kiln", "Kiln", f"Exec={program}")
        self.see_first("Kiln")
        program.unlink()
        self.enter()
        self.see("Kiln did not start.", "overlay")

    def test_use_ranks_apps_and_fades(self):
        self.install("notebook", "Notebook")
        self.install("nothing", "Nothing")
        long_ago = int(time.time()) - 200 * 24 * 3600
        self.write(RANKING, json.dumps({"time": long_ago, "scores": {"nothing": 50}}))
        self.begin()
        self.search("not")
        self.see_first("Notes", "Nothing", "Notebook")
        self.keys("Down", "Down")
        self.enter()
        wait_for_focus("notebook")
        self.close_windows()

        self.shell.terminate()
        self.shell.wait()
        self.start_shell()
        self.see("I am Souveraine")
        self.open_sheet("apps")
        self.see("Often used | Notebook")
        self.search("not")
        self.see_first("Notebook", "Notes", "Nothing")
        self.search("notes")
        self.see_first("Notes")
        self.keys("Escape")
        eventually(lambda: not self.windows("apps"))
        (self.home / RANKING).unlink()
        self.search("not")
        self.see_first("Notes")

    def test_windows_memories_pages_and_the_agent(self):
        self.begin()
        run(PROGRAM, "memory", "write", "reference/glazes", input="Celadon needs a reducing kiln.")
        self.type("A draft")
        self.click("Close")
        self.open_window("notes", "Celadon recipe")
        self.open_window("web", "Weather")
        self.search("celadon")
        self.see_first("Celadon recipe", "Celadon needs a reducing kiln.", "Ask Souveraine")
        self.ipc("report", "locked", "true")
        eventually(lambda: self.results() == [])
        self.ipc("report", "locked", "false")
        self.see_first("Celadon recipe")
        self.enter()
        wait_for_focus("notes")

        self.search("notes")
        self.keys("shift+Return")
        eventually(lambda: [it["app_id"] for it in open_windows()].count("notes") == 2)
        eventually(lambda: not self.windows("apps"))
        self.search("wallpaper")
        self.see_first("Shell settings")
        self.search("log out")
        self.enter()
        self.see("Log out?", "controls")
        self.keys("Escape")
        eventually(lambda: not self.windows("controls"))

        self.search("reducing")
        self.see_first("Celadon needs a reducing kiln.")
        self.keys("Return", "Down")
        self.enter()
        self.see("Celadon needs a reducing kiln.", "panel")
        self.search("todya")
        self.enter()
        self.see("Add a todo", "panel")

        self.search("why is the sky blue")
        self.keys("Return")
        self.type("?")
        self.keys("ctrl+Return")
        self.see("why is the sky blue? | ok")
        self.assertEqual(self.texts("user"), ["why is the sky blue?"], "Enter alone sent nothing")
        self.assertIn("A draft", [it["text"] for it in self.items("panel")])

        self.write(".souveraine/shell.json", '{"launcher": false}')
        self.miss("All apps")
        self.ipc("panel", "page", "apps")
        eventually(lambda: not self.windows("panel"))
        self.assertEqual(self.windows("apps"), [])


class Dock(WithApps):
    def go_to_dock(self):
        """A desktop's dock is always there."""

    def test_the_dock_with_the_mouse_and_with_the_service_off(self):
        self.start_shell()
        self.click("All apps")
        for app in ("Files", "Notes", "Music"):
            self.click(f"Pin {app}")
        self.click("Close")
        for app in ("Notes", "Files", "Notes"):
            self.click(app, "dock")
            wait_for_focus(app.lower())
            self.go_to_dock()
        self.assertEqual(sorted(it["app_id"] for it in open_windows()), ["files", "notes"])
        if self.size != PHONE:
            self.click("Files", "dock", "button3")
            self.see("Unpin")
            self.keys("Escape")
            self.miss("Unpin")
            # The tooltip is light, and shows above the dock.
            x, y = self.find("Notes", "dock")
            self.point(x, y)
            eventually(lambda: min(most_common_colour(self.grab().crop((x - 15, y - 50, x + 15, y - 30)))) > 180)
            self.click("Notes", "dock", "button2")
            eventually(lambda: len(open_windows()) == 3)
        self.click("Files", "dock", "button3")
        self.click("Unpin")
        self.close_windows()
        self.miss("Files", "dock")

        self.shell.terminate()
        self.shell.wait()
        self.begin()
        self.click("Close")
        self.pin()
        self.assertEqual(pinned(), ["notes", "music"])

        with self.dragging(self.find("Notes", "dock"), self.find("Music", "dock")):
            eventually(lambda: call("dock.pin", app="notes").get("reason") == "an icon is being dragged")
        eventually(lambda: pinned() == ["music", "notes"])

    def call_dock_back(self):
        self.point(self.size[0] // 2, self.size[1] - 1)

    def test_the_dock_hides_and_that_is_undone(self):
        def space_below():
            area = ask_sway("workspaces")[0]["rect"]
            return self.size[1] - area["y"] - area["height"]

        self.begin()
        self.click("Close")
        self.pin("files")
        self.open_window("notes", "Glazes")
        self.find("Windows", "dock")
        self.assertEqual(call("dock.autohide", on=True)["status"], "done")
        self.miss("Windows", "dock")
        eventually(lambda: space_below() == 0)
        self.call_dock_back()
        self.click("Windows", "dock")
        self.click("Notes: Glazes")
        eventually(lambda: self.windows("dock") and not self.windows("windows"))
        self.miss("Windows", "dock")
        souveraine("undo")
        self.find("Windows", "dock")
        eventually(lambda: space_below() >= 44)


class DockOnAPhone(Dock):
    size = PHONE

    def go_to_dock(self):
        self.click("Home", "dock")

    def call_dock_back(self):
        self.click("Show the dock")

    def test_a_fullscreen_app_can_be_left_by_touch(self):
        self.start_shell()
        self.open_window("web", "A film")
        sway("fullscreen enable")
        self.click("Show the dock")
        # Home is where the handle was. The pointer must enter anew, to show that the app no longer covers it.
        self.point(180, 300)
        eventually(lambda: not any(it["hasPointer"] for it in self.items("dock")))
        self.click("Home")
        self.find("Web", "dock")

    def test_the_handle_comes_back_over_a_fullscreen_app_after_a_request(self):
        self.begin()
        self.click("Close")
        self.open_window("web", "A film")
        sway("fullscreen enable")
        self.find("Show the dock")
        self.start("agent", PROGRAM, "surface", "call", "parts.disable", '{"part": "lock"}', "--as", "agent")
        self.find("Refuse")
        # The dock draws while sway hides it, and so waits for a frame that never comes.
        run(PROGRAM, "atmosphere", "set", "ocean")
        self.screenshot("consent-over-fullscreen")
        self.click("Refuse")
        self.click("Show the dock")


class Switcher(WithApps):
    def test_by_keyboard(self):
        self.start_shell()
        for app, title in (("notes", "Glazes"), ("web", "Weather"), ("music", "Radio")):
            self.open_window(app, title)
        for keys, app in (((), "web"), ((), "music"), (("Tab",), "notes")):
            self.open_sheet("windows")
            self.keys(*keys, "Return")
            wait_for_focus(app)

        self.open_sheet("windows")
        self.keys("Escape")
        self.open_sheet("windows")
        self.ipc("report", "locked", "true")
        self.miss("Glazes", "windows")
        self.ipc("report", "locked", "false")
        self.see("Glazes", "windows")
        self.keys("Delete")
        self.miss("Radio", "windows")
        self.keys("Return")
        wait_for_focus("web")

        eventually(lambda: not self.windows("windows"))
        self.open_window("files", "Home")
        self.ipc("windows", "next")
        self.find("Close", "windows")
        self.ipc("windows", "next")
        self.keys("Return")
        wait_for_focus("notes")


class Portraits(WithApps):
    def test_light_and_dark_on_desktop_and_phone(self):
        self.install("kiln", "Kiln Monitor", "Comment=Follow a firing", "Icon=computer")
        self.begin()
        run(PROGRAM, "memory", "write", "reference/kiln", input="The kiln fires on Fridays, to cone 10.")
        self.pin("files", "web", "notes")
        self.click("Close")
        for app, title in (("notes", "Kiln log, December"), ("web", "Song dynasty glazes"), ("music", "Radio")):
            self.open_window(app, title)
        for scheme in ("dark", "light"):
            self.reconfigure(f'[atmosphere]\nscheme = "{scheme}"')
            for device, size in (("desktop", type(self).size), ("phone", PHONE)):
                self.resize(size)
                eventually(lambda device=device: ("Home" in self.words("dock")) == (device == "phone"))
                self.search("kiln")
                self.see("The kiln fires on Fridays")
                self.rest()
                self.screenshot(f"launcher-{device}-{scheme}")
                self.open_sheet("windows")
                self.screenshot(f"switcher-{device}-{scheme}")
                self.ipc("panel", "close")
