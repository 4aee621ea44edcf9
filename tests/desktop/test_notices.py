"""Notifications in the real mako."""

import json
import os
from pathlib import Path

from desktop import Desktop
from hardware import charge
from support import PROGRAM, believes, eventually, run, souveraine

MAKO = "org.freedesktop.Notifications", "/fr/emersion/Mako", "fr.emersion.Mako"


def on_screen():
    listed = run("busctl", "--user", "--auto-start=no", "--json=short", "call", *MAKO, "ListNotifications")
    return [(it["summary"]["data"], it["body"]["data"]) for it in json.loads(listed)["data"][0]]


class Notices(Desktop):
    def outbox(self):
        return json.loads((self.home / ".souveraine/state/outbox.json").read_text())

    def start_mako(self):
        mako = self.start("mako", "mako")
        eventually(lambda: on_screen() is not None)
        return mako

    def test_a_disk_that_passes_a_level(self):
        disk = self.home / "disk"
        disk.mkdir()
        run("mount", "--types=tmpfs", "--options=size=1m", "tmpfs", disk)
        self.addCleanup(run, "umount", "--lazy", disk)
        self.start_mako()
        service = self.start_service()
        run(PROGRAM, "remind", "when disk ~/disk is over 50%", "Tidy")
        # The disk is read every five minutes, and at each start.
        runs = self.home / ".souveraine/state/schedules.json"
        eventually(lambda: runs.exists() and '"seen": []' in runs.read_text())
        service.terminate()
        service.wait()
        (disk / "file").write_bytes(bytes(768 * 1024))
        self.start_service()
        eventually(lambda: on_screen() == [("Reminder", "Tidy\nThe disk of ~/disk is 75% full.")])

    def test_done_snooze_and_a_server_that_was_down(self):
        mako = self.start_mako()
        service = self.start_service()
        run(PROGRAM, "remind", "in 1 second", "Fire the kiln <now> & rest")
        eventually(lambda: on_screen() == [("Reminder", "Fire the kiln &lt;now&gt; &amp; rest")])
        run("grim", Path(os.environ["SCREENSHOTS"], "reminder.png"))
        run("makoctl", "invoke", "snooze")
        eventually(lambda: on_screen() == [] and self.outbox()[0]["due"])

        # The snooze expires while mako and the service are both down.
        for process in (mako, service):
            process.kill()
            process.wait()
        outbox = [self.outbox()[0] | {"due": "2020-01-01T00:00:00Z"}]
        (self.home / ".souveraine/state/outbox.json").write_text(json.dumps(outbox))
        self.start_service(WAYLAND_DISPLAY="")
        run(PROGRAM, "remind", "in 1 second", "Glaze")
        eventually(lambda: len(self.outbox()) == 2)
        self.start_mako()
        eventually(lambda: len(on_screen()) == 2)
        for left in (1, 0):
            run("makoctl", "invoke", "done")
            eventually(lambda left=left: len(on_screen()) == len(self.outbox()) == left)

    def test_a_reminder_waits_for_an_app_to_open_or_close(self):
        self.start_mako()
        self.start_service()
        run(PROGRAM, "remind", "when foot opens", "Sit up")
        run(PROGRAM, "remind", "when foot closes", "Stretch")
        foot = self.start("foot", "foot", "cat")
        eventually(lambda: on_screen() == [("Reminder", "Sit up\nfoot is open.")])
        foot.kill()
        eventually(lambda: ("Reminder", "Stretch\nfoot is closed.") in on_screen())

    def test_a_low_battery_is_notified_once_and_withdrawn_when_plugged_in(self):
        mains, cell = self.hardware.add("power_supply", "AC", type="Mains", online=0), self.hardware.battery(11)
        self.start_mako()
        self.start_service()
        believes("battery.level", 11)
        for level in (10, 11, 9):
            self.hardware.change(cell, **charge(level))
            believes("battery.level", level)
            eventually(lambda: on_screen() == [("The battery is low", "")])
        self.hardware.change(mains, online=1)
        self.hardware.change(cell, status="Charging")
        eventually(lambda: on_screen() == [])

    def test_an_intrusive_thought_that_came_while_mako_was_down(self):
        self.model.configure(self.home, "[consciousness]")
        self.model.script(["I will."], [("inbox", {"content": "The backup was never started.", "urgency": "high"})])
        self.start_service(WAYLAND_DISPLAY="")
        run(PROGRAM, "ask", "Back it up")
        eventually(lambda: [it["waiting"] for it in souveraine("inbox")] == [False])
        self.start_mako()
        eventually(lambda: on_screen() == [("Souveraine", "The backup was never started.")])
        run("grim", Path(os.environ["SCREENSHOTS"], "thought.png"))
        run("makoctl", "invoke")
        eventually(lambda: on_screen() == self.outbox() == [])
        eventually(lambda: '"opened"' in run(PROGRAM, "events", "--json"))
