"""The lock, with real PAM and a throwaway password in a private copy of /etc."""

import json
import os
import shutil
import signal
import string
from pathlib import Path

from person import LOADED, PHONE, PHONE_ON_ITS_SIDE, Person, ask_sway, surface, sway
from support import PROGRAM, belief, believes, call, eventually, run, souveraine

PASSWORD = "Kiln 9!"
# pam_unix alone, without the seconds that it waits after a wrong password.
UNIX = "auth required pam_unix.so nodelay\n"
RED, GREEN = (255, 0, 0), (0, 255, 0)


class Locking(Person):
    def setUp(self):
        super().setUp()
        shutil.copytree("/etc", self.home / "etc", symlinks=True)
        run("mount", "--bind", self.home / "etc", "/etc")
        self.addCleanup(run, "umount", "--lazy", "/etc")
        self.addCleanup(Path(os.environ["XDG_RUNTIME_DIR"], "souveraine-locked").unlink, missing_ok=True)
        self.set_password(PASSWORD)

    def set_password(self, password):
        run("chpasswd", "--crypt-method=SHA512", input=f"root:{password}\n")

    def set_pam(self, rules):
        Path("/etc/pam.d/login").write_text(rules)

    def settings(self, **values):
        self.write(".souveraine/shell.json", json.dumps(values))

    def lock(self):
        eventually(lambda: self.ipc("lock", "now") == "")
        self.see("Password", "lock")

    def enter(self, text):
        eventually(lambda: any(window["hasKeyboard"] for window in self.windows("lock")))
        self.say(text)

    def unlock(self):
        self.enter(PASSWORD)
        eventually(lambda: self.assertEqual(self.words("lock"), "") or True)

    def assert_still_locked(self):
        """Only a lock that is still there can refuse a password."""
        self.enter("wrong")
        self.see("Wrong password", "lock")
        self.type("x")
        self.miss("Wrong password")
        self.keys("Escape")

    def outbox(self):
        file = self.home / ".souveraine/state/outbox.json"
        return file.read_text() if file.exists() else ""

    def is_offered(self):
        return "The shell's lock" in json.dumps(souveraine("surface", "list"))

    def rewrite_shell(self):
        """As an upgrade does. It reloads a shell that is not locked."""
        with open(self.home / "probed/shell.qml", "a") as file:
            file.write("\n")

    def bridge(self):
        return int(run("pgrep", "--parent", str(self.shell.pid), "--full", "souveraine bridge"))


class Lock(Locking):
    def test_only_the_password_unlocks(self):
        """With the distribution's own PAM rules."""
        self.begin()
        run(PROGRAM, "remind", "next unlock", "Water the ferns")
        self.say("My diagnosis")
        self.see("My diagnosis")
        eventually(self.is_offered)
        self.assertEqual(call("screen.lock")["status"], "done")
        self.assertIs(belief("session.locked")["value"], True)
        self.assertEqual(call("apps.launch", app="files")["code"], "refused_by_state")
        self.assertEqual(call("lock.after", minutes=5)["code"], "refused_by_state")
        self.assertNotIn("diagnosis", self.words())

        # sway gives the keyboard to a sheet that opens under a lock.
        for page in ("apps", "conversation"):
            self.ipc("panel", "page", page)
            eventually(lambda: not self.windows("apps") and not self.windows("panel"))
        self.ipc("report", "locked", "false")
        self.settings(lock=False)
        eventually(lambda: not self.is_offered())
        self.enter("kiln 9!")
        self.see("Checking", "lock")
        self.see("Wrong password", "lock")
        self.assertIs(belief("session.locked")["value"], True)
        self.assertNotIn("diagnosis", self.words())

        self.unlock()
        believes("session.locked", False)
        self.see("My diagnosis")
        eventually(lambda: "Water the ferns" in self.outbox())
        self.assertEqual(self.ipc("lock", "now"), "the shell's lock is turned off")

    def test_a_request_for_consent_waits_behind_the_lock(self):
        self.set_pam(UNIX)
        self.begin()
        self.model.script([("bash", {"command": "echo diagnosis", "widen": True})], ["Answered"])
        self.say("Run it")
        self.see("diagnosis", "consent")
        self.lock()
        eventually(lambda: not self.windows("consent") and not self.windows("panel"))
        self.unlock()
        self.click("Refuse")
        self.see("Answered")

    def test_no_restart_unlocks(self):
        self.set_pam(UNIX)
        self.begin()
        self.lock()
        believes("session.locked", True)

        log = self.home / "shell.log"
        self.rewrite_shell()
        os.kill(self.bridge(), signal.SIGKILL)
        self.service.kill()
        self.service.wait()
        self.assert_still_locked()
        self.assertEqual(log.read_text().count(LOADED), 1)

        # sway shows red while a lock has no locker. The new shell has no service, and its lock is turned off.
        self.settings(lock=False)
        for end in (lambda: self.shell.kill(), lambda: self.shell.terminate(), lambda: run("qs", *self.config, "kill")):
            end()
            self.shell.wait()
            eventually(lambda: self.grab().getpixel((5, 5)) == RED)
            self.start_shell()
            self.assert_still_locked()
        # Qt writes this when any Quickshell configuration quits while locked.
        log.write_text(log.read_text().replace("WARN: Failed to write to the pipe", ""))
        self.rewrite_shell()
        self.start_service()
        believes("session.locked", True)
        self.unlock()
        believes("session.locked", False)

        self.rewrite_shell()
        eventually(lambda: log.read_text().count(LOADED) == 5)
        self.shell.kill()
        self.shell.wait()
        self.start_shell()
        self.see("Agent", "bar")
        self.assertFalse(self.windows("lock"))

    def test_a_hung_bridge_keeps_nobody_out_and_an_old_marker_is_checked(self):
        def restart(**variables):
            self.shell.kill()
            self.shell.wait()
            self.start_shell(**variables)

        self.set_pam(UNIX)
        self.start_shell()
        self.lock()
        marker = Path(os.environ["XDG_RUNTIME_DIR"], f"souveraine-lock-{Path(os.environ['WAYLAND_DISPLAY']).name}")
        self.assertRegex(marker.read_text(), r"^locked\n\d+ ")
        self.write("bin/souveraine", "#!/bin/sh\ncat >/dev/null\n")
        (self.home / "bin/souveraine").chmod(0o755)
        restart(PATH=f"{self.home}/bin:/usr/bin")
        self.unlock()

        marker.write_text("locked\n1 of an earlier compositor")
        restart()
        self.unlock()
        marker.write_text("locked\n1 of an earlier compositor")
        run("usermod", "--lock", "root")
        restart()
        eventually(lambda: marker.read_text() == "")
        self.assertFalse(self.windows("lock"))

    def test_it_does_not_lock_if_nobody_could_unlock(self):
        self.begin()
        self.ipc("panel", "close")
        eventually(lambda: self.is_offered() and souveraine("surface", "state", "lock")["obstacle"] == "")
        run("usermod", "--lock", "root")
        self.ipc("lock", "now")
        self.see("Not locked: ", "overlay")
        self.screenshot("lock-obstacle")
        self.assertIn("password", self.ipc("lock", "now"))
        self.assertIn("password", call("lock.now")["reason"])
        self.assertIn("password", call("screen.lock")["reason"])
        self.assertFalse(self.windows("lock"))

        run("usermod", "--unlock", "root")
        self.assertEqual(call("lock.now")["status"], "done")
        self.unlock()

    def test_idleness_locks_and_the_agent_must_ask_to_change_that(self):
        self.settings(lock_after=30)
        self.begin()
        eventually(self.is_offered)
        self.model.script([surface("lock.after", minutes=0.1)], ["Set"])
        self.say("Lock sooner")
        self.click("Allow once")
        believes("session.locked", True)
        self.assertEqual(json.loads((self.home / ".souveraine/shell.json").read_text())["lock_after"], 0.1)
        self.unlock()
        believes("session.locked", False)
        souveraine("undo")
        self.assertEqual(souveraine("surface", "state", "lock")["after"], 30)

    def test_pam_speaks_and_asks_on_every_screen(self):
        self.set_pam(f"auth optional pam_echo.so Touch the <b>reader</b>\n{UNIX}")
        self.start_shell()
        self.lock()
        self.enter("")
        self.see("Touch the <b>reader</b>", "lock")

        before = {it["name"] for it in ask_sway("outputs")}
        sway("create_output")
        [added] = {it["name"] for it in ask_sway("outputs")} - before
        try:
            eventually(lambda: self.words("lock").count("Touch the") == 2)
            sway(f"focus output {added}")
            self.type(PASSWORD[:3])
        finally:
            sway(f"output {added} unplug")
        eventually(lambda: len(self.windows("lock")) == 1)
        self.enter(PASSWORD[3:])
        eventually(lambda: self.assertEqual(self.words("lock"), "") or True)

        self.set_pam("auth optional pam_echo.so The account is locked\nauth requisite pam_deny.so\n")
        self.lock()
        self.enter(PASSWORD)
        self.see("The account is locked\nNot accepted", "lock")
        self.set_pam(UNIX)
        self.unlock()


class OtherLockers(Locking):
    def start_swaylock(self, *options):
        self.start("swaylock", "swaylock", "--color", "00ff00", *options)
        eventually(lambda: self.grab().getpixel((5, 5)) == GREEN)

    def end_swaylock(self, is_daemon=False):
        """swaylock cannot read wtype's keymap, so this unlocks it by its signal."""
        # Its other process checks passwords. It is forked after the start, and before the daemon is.
        which = "--newest" if is_daemon else "--oldest"
        os.kill(int(run("pgrep", which, "--exact", "--runstates", "R,S", "swaylock")), signal.SIGUSR1)
        eventually(lambda: self.grab().getpixel((5, 5)) not in (GREEN, RED))

    def test_a_locker_that_reports_to_nobody_is_noticed(self):
        self.begin()
        # The shell's report of its own unlock must not outweigh a later locker.
        self.lock()
        self.unlock()
        believes("session.locked", False)
        for options in ([], ["--daemonize"]):
            text = f"Water the ferns {len(options)}"
            run(PROGRAM, "remind", "next unlock", text)
            self.start_swaylock(*options)
            believes("session.locked", True)
            self.see("Kept private")
            self.assertEqual(call("apps.launch", app="files")["code"], "refused_by_state")
            self.assertNotIn(text, self.outbox())
            self.end_swaylock(is_daemon=bool(options))
            believes("session.locked", False)
            eventually(lambda: text in self.outbox())  # noqa: B023

    def test_the_first_locker_keeps_the_lock(self):
        self.begin()
        self.ipc("report", "locked", "true")
        self.start_swaylock()
        marker = Path(os.environ["XDG_RUNTIME_DIR"], "souveraine-lock-wayland-1")
        marker.unlink(missing_ok=True)
        self.ipc("lock", "now")
        eventually(lambda: marker.exists() and marker.read_text() == "")
        self.assertEqual(self.grab().getpixel((5, 5)), GREEN)
        self.assertIs(belief("session.locked")["value"], True)
        self.end_swaylock()
        self.ipc("report", "locked", "false")
        believes("session.locked", False)

        self.lock()
        believes("session.locked", True)
        self.assertNotEqual(self.start("swaylock", "swaylock").wait(), 0)
        self.ipc("report", "locked", "false")
        self.assertIs(belief("session.locked")["value"], True)
        self.unlock()
        believes("session.locked", False)


class Looks(Locking):
    def portraits(self, name):
        for scheme in ("light", "dark"):
            self.switch_scheme(scheme, seen_at=(5, 5))
            self.rest()
            self.screenshot(f"lock-{name}-{scheme}")

    def tap(self, *names):
        for name in names:
            self.point(*self.find(name, "lock"))
            sway("seat seat0 cursor press button1", "seat seat0 cursor release button1")

    def keys_on_screen(self):
        buttons = [item for item in self.items("lock") if item["isButton"]]
        for item in buttons:
            self.assertAlmostEqual(item["box"][2] * item["box"][3], item["size"][0] * item["size"][1], 3, "it is whole")
        return {item["name"] for item in buttons}

    def test_a_desktop_and_then_a_phone_by_touch_alone(self):
        self.set_pam(UNIX)
        self.hardware.battery(64)
        self.settings(motion=False)
        self.begin()
        self.lock()
        eventually(lambda: run("notify-send", "Clinic", "Your results are in") == "")
        self.see("Battery 64%  ·  1 unread", "lock")
        self.assertNotRegex(self.words(), "Clinic|results")
        self.portraits("desktop")
        self.enter("wrong")
        self.see("Wrong password", "lock")
        self.screenshot("lock-desktop-wrong")

        self.settings(motion=False, form_factor="phone")
        self.resize(PHONE)
        self.tap("1", "2", "3", "4")
        self.portraits("phone")
        self.tap("Unlock")
        self.see("Wrong password", "lock")
        found = self.keys_on_screen()
        for layout, key in (("Letters", "q"), ("Capitals", "Q"), ("Symbols", "~")):
            self.tap(layout)
            self.find(key, "lock")
            found |= self.keys_on_screen()
            self.screenshot(f"lock-phone-{layout.lower()}")
        self.assertLessEqual(set(string.ascii_letters + string.digits + string.punctuation), found)

        self.resize(PHONE_ON_ITS_SIDE)
        self.tap("Letters", "Capitals", "K", "Small letters", "i", "l", "n", "n", "Erase", "Space")
        self.keys_on_screen()
        self.screenshot("lock-phone-on-its-side")
        self.tap("Digits", "9", "Letters", "Symbols", "!", "Unlock")
        believes("session.locked", False)
