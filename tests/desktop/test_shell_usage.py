"""Ways to run and use the shell: installed, as a panel only, as a QML module, by keyboard, on several screens."""

import os
import re
import signal
from pathlib import Path
from unittest.mock import patch

from hardware import charge
from person import Person, ask_sway, pinned, surface, sway
from support import HOLD, PROGRAM, believes, call, eventually, run, souveraine


class Usage(Person):
    def visible_on(self, screen):
        # While the panel holds the keyboard, each screen also has an invisible window that notices a click.
        return sorted(it["name"] for it in self.windows() if it["screen"] == screen and it["name"] != "elsewhere")

    def test_the_installed_shell(self):
        self.start_service()
        run(PROGRAM, "shell", "--install")
        self.launch("qs", "-c", "souveraine", PATH="/usr/bin")
        self.pin("foot")
        for page in ("today", "body", "memory", "apps", "conversation"):
            self.assertEqual(self.ipc("panel", "page", page), "")
        eventually(lambda: run("wtype", "-s", "300", "Hello\n") or self.model.requests)
        self.assertIn("The pages are", self.ipc("panel", "page", "kiln"))

    def test_the_example_in_the_manual(self):
        self.start_service()
        run(PROGRAM, "install")
        self.write("mine/shell.qml", re.search(r"(?s)```qml\n(.*?)```", Path("docs/own-shell.md").read_text())[1])
        (self.home / "mine/Souveraine").symlink_to(self.home / ".local/share/souveraine/qml/Souveraine")
        self.launch("qs", "-p", self.home / "mine")
        eventually(lambda: self.grab().getpixel((640, 790)) == (255, 255, 255))
        self.model.script(["# Hello\n\nfrom the **agent**"])
        run("wtype", "-s", "300", "Are you there?\n")
        eventually(lambda: self.model.requests)
        self.assertIn("Are you there?", self.model.requests[0]["messages"][-1]["content"])
        eventually(lambda: len(self.grab().crop((0, 720, 640, 800)).getcolors(640 * 80)) > 20)

    def test_panel_mode_has_only_the_conversation_and_consent(self):
        self.start_service()
        self.start_shell(SOUVERAINE_SHELL="panel")
        self.see("I am Souveraine")
        self.assertEqual(self.visible_on("HEADLESS-1"), ["panel"])
        self.assertNotIn("Memory", self.words())
        self.assertEqual(call("dock.pin", app="foot")["status"], "refused")
        self.model.script([("bash", {"command": "true", "widen": True})], ["As you wish"])
        self.say("Run it")
        self.click("Refuse")
        self.see("As you wish")
        self.screenshot("guest")

    def test_everything_by_keyboard(self):
        self.begin()
        self.pin("foot")
        self.model.script([surface("dock.pin", app="web")], ["```sh\nfire --slow\n```"])
        self.type("One")
        self.keys("shift+Return", "Escape")
        self.miss("Talk tab")
        self.ipc("panel", "toggle")
        self.say("two")
        self.see("fire --slow")
        self.assertEqual(self.texts("user"), ["One\ntwo"])
        for name in ("Copy", "Undo: Pin to the dock"):
            self.tab_to(name)
            self.keys("Return")
        eventually(lambda: run("wl-paste", "--no-newline") == "fire --slow" and pinned() == ["foot"])

        self.keys("ctrl+2")
        self.tab_to("Add a todo")
        self.say("Buy clay")
        self.tab_to("Done: Buy clay")
        self.keys("space")
        self.miss("Done: Buy clay")
        self.tab_to("Do not disturb")
        self.keys("Return")
        believes("user.do_not_disturb", True)

        self.ipc("panel", "page", "apps")
        self.miss("Talk tab")
        self.type("mus")
        self.keys("ctrl+p", "ctrl+Up")
        eventually(lambda: pinned() == ["music", "foot"])
        self.keys("Return")
        believes("user.focus", "music")
        sway("[app_id=music] kill")

    def test_the_keyboard_is_taken_from_an_app_and_given_back(self):
        self.begin()
        self.click("Close")
        self.start("foot", "foot", "tee", self.home / "typed")
        believes("user.focus", "foot")
        self.ipc("panel", "page", "apps")
        self.ipc("panel", "open")
        self.model.script([("bash", {"command": "true", "widen": True})], ["As you wish"])
        self.say("Run it")
        self.find("Refuse")
        self.keys("Escape")
        self.see("As you wish")
        self.say("Still there?")
        self.see("Still there? | ok")

        self.point(200, 400)
        sway("seat seat0 cursor press button1", "seat seat0 cursor release button1")
        eventually(lambda: not any(window["hasKeyboard"] for window in self.windows()))
        run("wtype", "-s", "300", "For the app\n")
        eventually(lambda: (self.home / "typed").read_text() == "For the app\n")
        self.click("Say something")
        self.say("And back")
        self.see("And back | ok")

    def test_the_agent_moves_pins_and_each_move_is_undone(self):
        self.begin()
        self.pin("files", "web", "notes", "files")
        for method, arguments, after in (
            ("dock.move", {"app": "notes", "position": 0}, ["notes", "files", "web"]),
            ("dock.unpin", {"app": "web"}, ["files", "notes"]),
        ):
            self.assertEqual(call(method, **arguments)["status"], "done")
            self.assertEqual(pinned(), after)
            souveraine("undo")
            self.assertEqual(pinned(), ["files", "web", "notes"])
        self.assertEqual(call("dock.move", app="web", position=3)["reason"], "the positions go from 0 to 2")
        self.assertEqual(call("dock.move", app="foot", position=0)["reason"], "foot is not pinned")

    def test_pins_that_cannot_be_saved_or_read_are_not_lost(self):
        self.begin()
        self.pin("files")
        file = self.home / ".local/state/quickshell/by-shell/souveraine/pins"
        file.unlink()
        file.mkdir()
        for _ in range(2):
            self.assertIn("cannot be saved", call("dock.pin", app="web").get("reason", ""))
        file.rmdir()
        self.pin("web")
        self.assertEqual(file.read_text(), "files\nweb\n")

        self.shell.terminate()
        self.shell.wait()
        (self.home / "shell.log").unlink()  # It holds an expected warning for each failed write.
        file.rename(aside := self.home / "pins")
        file.mkdir()
        self.start_shell()
        self.pin()
        file.rmdir()
        aside.rename(file)
        self.assertIn("could not be read", call("dock.pin", app="notes").get("reason", ""))
        self.assertEqual(file.read_text(), "files\nweb\n")

    def test_monitors_come_and_go(self):
        self.begin()
        sway("create_output")
        name = ask_sway("outputs")[-1]["name"]
        self.addCleanup(lambda: len(ask_sway("outputs")) > 1 and sway(f"output {name} unplug"))
        sway(f"output {name} mode 1024x768")

        eventually(lambda: self.visible_on(name) == ["backdrop", "bar", "dock"])
        self.type("Half a thought")
        self.click("Close")
        self.click("Agent")
        eventually(lambda: "panel" in self.visible_on(name))
        sway(f"output {name} unplug")
        eventually(lambda: self.visible_on("HEADLESS-1") == ["backdrop", "bar", "dock"] and len(self.windows()) == 3)
        self.ipc("panel", "open")
        self.say(", and the rest")
        self.see("Half a thought, and the rest | ok")

    def test_another_agent_is_chosen(self):
        self.begin()
        self.say("For the first")
        self.see("For the first | ok")
        run(PROGRAM, "agent", "create", "Mira")
        self.click("Conversations and search")
        self.click("Talk to Mira")
        self.click("Back")
        self.see("I am Mira")
        self.say("For the second")
        eventually(
            lambda: [it["title"] for it in souveraine("--agent", "Mira", "conversation", "list")] == ["For the second"]
        )
        self.assertNotIn("For the first", self.words())

    def test_a_conversation_that_cannot_be_read_does_not_look_empty(self):
        self.start_service()
        run(PROGRAM, "ask", "The first")
        [record] = self.home.glob(".souveraine/server/agents/*/conversations/*.jsonl")
        run(PROGRAM, "ask", "--new", "The second")
        self.start_shell()
        self.click("Agent")
        self.click("Conversations and search")
        self.find("The first")
        record.unlink()
        self.click("The first")
        self.see("This conversation cannot be read")
        self.screenshot("unreadable")

    def test_a_memory_file_from_another_editor_shows_no_header(self):
        self.begin()
        [memory] = self.home.glob(".souveraine/agents/*/memory")
        (memory / "system/human.md").write_bytes(b"\xef\xbb\xbf---\r\ndescription: Them\r\n---\r\nA potter\r\n")
        self.click("Memory tab")
        self.click("human")
        self.see("A potter")
        self.assertNotIn("description", self.words())

    def test_a_notification_opens_its_conversation(self):
        self.model.configure(self.home, "[consciousness]")
        self.model.script(["I will."], [("inbox", {"content": "The backup was never started.", "urgency": "high"})])
        self.start("mako", "mako")
        self.start_service()
        run(PROGRAM, "ask", "Back it up")
        self.start_shell()
        self.see("Souveraine", "bar")
        eventually(lambda: "Souveraine" in run("makoctl", "list"))
        self.assertEqual(self.windows("panel"), [])
        run("makoctl", "invoke")
        self.see("An urgent thought from the subconscious | The backup was never started.")

    def test_recovery_from_no_service_and_no_model(self):
        self.write(".souveraine/config.toml", "")
        self.start_shell()
        self.click("Agent")
        self.click("Start it")
        self.see("No model to think with")
        self.addCleanup(os.kill, souveraine("status")["pid"], signal.SIGKILL)
        self.reconfigure("")
        self.see("I am Souveraine")

    def test_the_session_bus_goes_away_and_comes_back(self):
        address = f"unix:path={self.home}/bus"
        self.enterContext(patch.dict(os.environ, DBUS_SESSION_BUS_ADDRESS=address))
        command = "dbus-daemon", "--session", "--nofork", f"--address={address}"
        bus = self.start("bus", *command)
        self.begin()
        self.pin("foot")
        self.model.script(["Once ", HOLD, "upon a time"])
        self.say("A story")
        self.see("Once")

        bus.terminate()
        bus.wait()
        self.see("There is no session bus.")
        self.say("And then?")
        self.see("Not sent.")
        self.screenshot("no-bus")
        self.model.released.release()

        self.start("bus", *command)
        self.see("Once upon a time")
        self.click("Send")
        self.see("And then? | ok")
        self.pin("files")
        self.assertEqual(pinned(), ["foot", "files"])

    def test_the_bar_asks_upower_while_the_agent_is_off(self):
        cell = self.hardware.battery(80)
        self.start_daemon("upowerd")
        eventually(lambda: "UPower" in run("busctl", "--system", "list", "--acquired"))
        self.start_shell()
        self.see("Offline", "bar")
        self.see("80%", "bar")
        self.hardware.change(cell, **charge(79))
        self.see("79%", "bar")

    def test_a_battery_that_gets_low_is_announced_with_its_charge(self):
        self.hardware.add("power_supply", "AC", type="Mains", online=0)
        cell = self.hardware.battery(16)
        self.begin()
        self.see("16%", "bar")
        self.assertNotIn("The battery is at", self.words())
        self.hardware.change(cell, **charge(15))
        self.see("The battery is at 15%.")
