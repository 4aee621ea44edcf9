"""The shell's main features in real Quickshell under sway, with real input, at desktop and phone sizes."""

import json
import os
import signal
import subprocess

from person import PHONE, Person, most_common_colour, pinned, surface
from PIL import ImageColor
from support import HOLD, PROGRAM, believes, eventually, run, souveraine

SENTENCE = "Pin foot to my dock, remember that the kiln fires on Fridays, and make it feel like the ocean."


class OnADesktop(Person):
    def write_outside(self, name):
        """A call that needs consent."""
        return "write", {"path": str(self.home / "notes" / name), "content": "Cone 10"}

    def test_one_sentence_pins_remembers_and_recolours_and_is_undone(self):
        self.begin()
        self.pin()
        memory = ("memory", {"command": "append", "path": "reference/kiln", "content": "The kiln fires on Fridays."})
        self.model.script(
            [surface("dock.pin", app="foot"), memory, ("atmosphere", {"name": "ocean"})],
            ["Foot is on your dock, ", HOLD, "and I will remember **Fridays**."],
        )
        self.click("Say something")
        self.type(SENTENCE)
        self.click("Send")
        self.see("Foot is on your dock,")
        self.see("Thinking", "bar")
        self.model.released.release()
        self.see("and I will remember Fridays.")

        self.assertEqual(self.texts("user"), [SENTENCE])
        self.assertEqual([row["status"] for row in self.rows("call")], ["done"] * 3)
        self.assertEqual(pinned(), ["foot"])
        self.assertIn("Fridays", run(PROGRAM, "memory", "read", "reference/kiln"))
        self.assertEqual((atmosphere := souveraine("atmosphere"))["name"], "ocean_depths")
        panel = ImageColor.getrgb(atmosphere["colors"]["surface_container_low"])
        eventually(lambda: most_common_colour(self.grab()) == panel)

        self.click("Undo: Pin to the dock")
        self.see("Undone")
        self.assertEqual(pinned(), [])
        self.miss("Undo: Pin to the dock")

    def test_consent_is_allowed_and_refused(self):
        self.begin()
        for name, answer in (("a", "Refuse"), ("b", "Allow once"), ("c", "Always")):
            self.model.script([self.write_outside(name)], [f"That was {name}."])
            self.say("Write it down")
            self.see(f"notes/{name}", "consent")
            self.click(answer, "consent")
            self.see(f"That was {name}.")
        self.assertEqual(sorted(path.name for path in (self.home / "notes").iterdir()), ["b", "c"])
        self.assertEqual([row["status"] for row in self.rows("call")], ["refused", "done", "done"])
        self.assertEqual(len(souveraine("consent", "grants")), 1)

    def test_a_hand_is_raised_and_a_turn_is_stopped(self):
        self.begin()
        self.model.script(["Let me look.", HOLD, ("memory", {"command": "ls"})], ["Yes?"], ["On and on", HOLD])
        self.say("Tidy up")
        self.see("Let me look.")
        self.click("Raise hand")
        self.see("Hand raised")
        self.model.released.release()
        self.see("Yes?")
        self.assertIn("hand", json.dumps(self.model.requests[1]["messages"][-1]))

        self.miss("Stop")
        self.say("Go on")
        self.see("On and on")
        self.click("Stop")
        self.see("Stopped.")

    def test_either_side_restarts_in_the_middle_of_a_turn(self):
        service = self.start_service()
        self.model.script(["Once ", HOLD, "upon ", HOLD, "a time"], ["Never finished", HOLD], ["Back again"])
        self.start("ask", PROGRAM, "ask", "A story", stdin=subprocess.DEVNULL)
        eventually(lambda: self.model.requests)
        self.start_shell()
        self.click("Agent")
        self.see("Once")
        os.kill(int(run("pgrep", "--parent", str(self.shell.pid), "--exact", "souveraine")), signal.SIGKILL)
        self.model.released.release()
        self.see("Once upon")
        self.model.released.release()
        eventually(lambda: self.texts("assistant") == ["Once upon a time"])

        self.miss("Stop")
        self.say("Another")
        self.see("Never finished")
        service.kill()
        self.see("Offline", "bar")
        self.say("Are you there?")
        self.see("Not sent. The service is not running.")
        self.start_service()
        self.see("The service stopped in the middle of this turn.")
        self.click("Send")
        self.see("Back again")
        self.assertEqual(self.texts("user"), ["A story", "Another", "Are you there?"])
        self.pin("foot")


class OnAPhone(OnADesktop):
    size = PHONE

    def test_the_sheet_makes_room_for_the_keyboard_and_is_pulled_down(self):
        self.begin()
        for size, keyboard in ((PHONE, 260), (PHONE[::-1], 120)):
            self.resize(size)
            wvkbd = self.start("wvkbd", "wvkbd-mobintl", "-H", str(keyboard), "-L", str(keyboard))
            room = [size[0], size[1] - 44 - keyboard]
            eventually(lambda room=room: self.windows("panel")[0]["size"] == room)
            self.assertLess(self.find("Say something")[1] + 22, size[1] - keyboard)
            self.screenshot(f"keyboard-{size[0]}")
            wvkbd.terminate()
            wvkbd.wait()

        eventually(lambda: self.windows("panel")[0]["size"] == [720, 316])
        with self.dragging((360, 50), (360, 250)):
            pass
        eventually(lambda: self.windows("dock") and not self.windows("panel"))

    def test_the_form_factor_setting_overrides_the_screen_size_and_reaches_the_body(self):
        self.begin()
        self.assertEqual(self.windows("dock"), [])
        self.write(".souveraine/shell.json", '\ufeff{"form_factor": "Tablet ",\r\n"backdrop": false}')
        believes("device.form_factor", "tablet")
        eventually(lambda: self.windows("dock") and not self.windows("backdrop"))
