"""The bundled and built-in surfaces against their real programs, from a service that has no WAYLAND_DISPLAY."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

from desktop import Desktop
from support import PROGRAM, call, eventually, run, souveraine

RENAMED_SURFACE = """
import Quickshell
import Quickshell.Io
import "Souveraine"

ShellRoot {
    Surface {
        id: lamp
        property string name: "lamp"
        manifest: ({ surface: name, summary: "A lamp", methods: { dim: { summary: "Dim it", effect: "read" } } })
        methods: ({})
        state: ({ level: 100 })
    }
    IpcHandler {
        target: "lamp"
        function rename(name: string): void { lamp.name = name; }
    }
}
"""


def state(surface):
    return souveraine("surface", "state", surface)


class Surfaces(Desktop):
    def setUp(self):
        super().setUp()
        # Quickshell hangs under umockdev.
        self.service = self.start_service(WAYLAND_DISPLAY="", LD_PRELOAD="")

    def tool(self, **arguments):
        """Makes the agent call the surface tool, and returns the tool's output."""
        self.model.script([("surface", arguments)])
        run(PROGRAM, "ask", "go")
        return self.model.requests[-1]["messages"][-1]["content"]

    def assert_done_and_undone(self, method, **arguments):
        before = state(surface := method.split(".")[0])
        self.assertEqual(call(method, **arguments)["status"], "done")
        self.assertNotEqual(state(surface), before)
        self.assertEqual(souveraine("undo")["status"], "done")
        self.assertEqual(state(surface), before)

    def test_the_stock_shell(self):
        self.assertEqual(call("dock.pin", app="foot")["code"], "unavailable")
        config = self.home / ".config/quickshell/souveraine"
        config.mkdir(parents=True)
        shutil.copy("tests/desktop/stock_shell.qml", config / "shell.qml")
        self.assertEqual(call("dock.pin", app="foot")["code"], "unavailable")
        self.start("shell", "qs", "-c", "souveraine")
        eventually(lambda: state("dock"))

        self.assertIn('"done"', self.tool(command="call", method="dock.pin", args={"app": "Foot"}))
        self.assertEqual(state("dock")["pinnedApps"], ["foot"])
        self.assertIn('"done"', self.tool(command="call", method="dock.unpin", args={"app": "foot"}))
        self.assertEqual(state("dock")["pinnedApps"], [])
        self.assert_done_and_undone("dock.add_to_stack", stack="stack-1", app="foot")
        self.assert_done_and_undone("dock.rename_stack", stack="stack-1", name="--help $HOME")
        self.assertEqual(call("shell.state")["code"], "unavailable", "this shell has no such target")
        self.assertEqual(call("session.inhibit", what="idle", reason="a film")["result"], {"cookie": "1"})
        souveraine("undo")
        self.assertEqual(state("session")["inhibitors"], [])

        self.assertEqual(call("session.lock")["status"], "done")
        refusal = json.loads(self.tool(command="call", method="dock.pin", args={"app": "foot"}))
        self.assertEqual(refusal, {"status": "refused", "code": "refused_by_state", "reason": "screen-locked"})

    def start_lamp(self, qml):
        shutil.copytree("qml-bridge/Souveraine", self.home / "mine/Souveraine")
        (self.home / "mine/shell.qml").write_text(qml)
        self.start("shell", "env", f"PATH={Path(PROGRAM).parent}:/usr/bin", "qs", "-p", self.home / "mine")
        eventually(lambda: state("lamp"))

    def test_the_example_in_the_manual(self):
        self.start_lamp(re.search(r"(?s)```qml\n(.*?)```", Path("docs/surfaces.md").read_text())[1])
        self.assert_done_and_undone("lamp.dim", level=40)

    def test_a_refused_registration_is_reported_and_an_interrupted_one_is_repeated(self):
        self.start_lamp(RENAMED_SURFACE)
        rename = ("qs", "-p", self.home / "mine", "ipc", "call", "lamp", "rename")
        calls, log = self.home / "monitor.log", self.home / "shell.log"
        self.start("monitor", "dbus-monitor", "member=Register")
        eventually(lambda: "NameLost" in calls.read_text())
        self.service.send_signal(signal.SIGSTOP)
        run(*rename, "desk")
        eventually(lambda: "desk" in calls.read_text())
        self.service.kill()
        self.service.wait()
        self.start_service(WAYLAND_DISPLAY="", LD_PRELOAD="")
        eventually(lambda: state("desk"))
        run(*rename, "no name")
        eventually(lambda: "The surface no name was not registered" in log.read_text())
        self.assertEqual(log.read_text().count("was not registered"), 1, log.read_text())

    def test_volume(self):
        self.assertEqual(call("volume.set", percent=40)["code"], "unavailable")
        modules = ["--load=module-native-protocol-unix", "--load=module-null-sink"]
        self.start("pulseaudio", "pulseaudio", "-n", "--exit-idle-time=-1", *modules)
        eventually(lambda: state("volume"))
        self.assert_done_and_undone("volume.set", percent=40)
        self.assert_done_and_undone("volume.mute")

    def test_media(self):
        self.assertEqual(call("media.pause")["code"], "unavailable")
        self.start("player", "python3", "tests/desktop/player.py")
        eventually(lambda: state("media"))
        self.assert_done_and_undone("media.pause")
        self.assertEqual(call("media.current")["result"], "Kiln: Firing")

    def test_media_takes_the_player_that_plays_among_several(self):
        idle = {"browser": "Paused", "video": "Stopped"}
        for name, status in (idle | {"radio.instance7": "Playing"}).items():
            self.start(name, "python3", "tests/desktop/player.py", name, f"On {name}", status)
        eventually(lambda: len(state("media")["players"]) == 3)
        self.assertEqual(call("media.current")["result"], "Kiln: On radio.instance7")
        self.assert_done_and_undone("media.pause")
        for method, status in (("media.pause", "Paused"), ("media.play", "Playing")):
            self.assertEqual(call(method)["status"], "done")
            self.assertEqual(state("media")["players"], idle | {"radio.instance7": status})
        self.assert_done_and_undone("media.play", player="Browser")
        self.assert_done_and_undone("media.pause", player="radio")
        self.assertIn("browser, radio.instance7, video", call("media.play", player="tape")["reason"])

    def test_the_clipboard_is_read_only_with_consent(self):
        self.addCleanup(run, "wl-copy", "--clear")
        for text in ['-n {"ok": false}\n', "Nothing is copied", "hunter2"]:
            self.assertEqual(call("clipboard.write", text=text)["status"], "done")
            self.assertEqual(call("clipboard.read"), {"status": "done", "result": text})
        self.assertIn("is private", self.tool(command="state", method="clipboard"))
        self.reconfigure('[consent]\ntimeout = "10ms"')
        self.assertIn("declined", self.tool(command="call", method="clipboard.read"))

    def test_apps(self):
        entry = self.home / ".local/share/applications/org.example.Notes.desktop"
        entry.parent.mkdir(parents=True)
        entry.write_text("[Desktop Entry]\nName=Notes\nComment=Jot things down\nExec=foot --app-id notes cat %F\n")
        self.assertEqual(call("apps.find", query="jot")["result"][0]["app"], "org.example.Notes")
        self.assertEqual(call("apps.focus", app="notes")["reason"], "org.example.Notes has no window")
        self.assertEqual(call("apps.launch", app="notes")["status"], "done")
        self.assertEqual(call("apps.launch", app="foot")["status"], "done")
        eventually(lambda: state("apps")["focused"] == "foot")
        self.assert_done_and_undone("apps.focus", app="notes")
        mine = self.start("foot", "foot", "cat")
        eventually(lambda: state("apps")["running"]["foot"] == 2)
        self.assertIn("has moved on", subprocess.run([PROGRAM, "undo"], capture_output=True, text=True).stdout)
        mine.kill()
        eventually(lambda: state("apps")["running"]["foot"] == 1)
        launch = next(it for it in souveraine("trail") if it.get("undo") == "overtaken")
        self.assertEqual(souveraine("undo", launch["id"])["status"], "done")
        self.assertEqual(call("apps.close", app="notes")["status"], "done")
        self.assertEqual(state("apps"), {"running": {}, "focused": None})
