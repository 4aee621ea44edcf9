"""The lock with the real logind. `tests/desktop/run` logs root in for it, because nothing in the rig can be setgid,
and PAM could not check an ordinary user's password."""

import os
import subprocess
import unittest
from pathlib import Path
from unittest.mock import patch

from support import PROGRAM, believes, eventually, run, souveraine


class Logind(unittest.TestCase):
    """The installed shell on a sway of its own, inside the login session."""

    def setUp(self):
        headless = {"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman", "WLR_LIBINPUT_NO_DEVICES": "1"}
        self.start("sway", "--config", "/dev/null", env=os.environ | headless)
        eventually(Path(os.environ["XDG_RUNTIME_DIR"], "wayland-1").exists)
        desktop = {"WAYLAND_DISPLAY": "wayland-1", "QT_QPA_PLATFORM": "wayland", "QT_QUICK_BACKEND": "software"}
        self.enterContext(patch.dict(os.environ, desktop, PATH=f"{Path(PROGRAM).parent}:/usr/bin"))
        # A keyboard that stays, so that the lock has the focus before anything is typed.
        self.start("wtype", "-s", "2000000000")
        run("/usr/sbin/chpasswd", "--crypt-method=SHA512", input="root:kiln\n")
        self.start(PROGRAM, "server")
        self.start(PROGRAM, "shell")

    def start(self, *command, **options):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)

    def sleep(self):
        """Returns whether logind's hint said "locked" at the moment of the sleep."""
        sleeps = Path("/run/sleeps")
        before = sleeps.read_text() if sleeps.exists() else ""
        eventually(lambda: "The screen locks first" in run("systemd-inhibit", "--list"))
        run("systemctl", "suspend")
        hint = eventually(lambda: sleeps.exists() and sleeps.read_text().removeprefix(before))
        eventually(lambda: "The screen locks first" in run("systemd-inhibit", "--list"))
        return hint == "yes\n"

    def is_hinted(self):
        return run("loginctl", "show-session", "auto", "--value", "--property=LockedHint") == "yes"

    def unlock(self):
        run("wtype", "-s", "200", "kiln\n")
        eventually(lambda: not self.is_hinted())
        believes("session.locked", False)

    def test_logind_asks_for_the_lock_and_sleep_waits_for_it(self):
        self.assertTrue(self.sleep())
        believes("session.locked", True)
        self.unlock()

        run("loginctl", "lock-session")
        eventually(self.is_hinted)
        run("loginctl", "unlock-session")
        self.assertTrue(self.sleep(), "logind cannot unlock, and a sleep while locked does not wait")
        self.unlock()

        run("systemctl", "start", "inhibitor")
        eventually(lambda: souveraine("surface", "state", "lock")["idle_inhibited"])
        run("systemctl", "stop", "inhibitor")
        eventually(lambda: not souveraine("surface", "state", "lock")["idle_inhibited"])

        ready, told = os.pipe()
        self.start("swaylock", f"--ready-fd={told}", pass_fds=[told])
        os.close(told)
        with open(ready) as pipe:
            self.assertEqual(pipe.readline(), "\n")
        self.assertFalse(self.sleep(), "another locker's lock is not ours to report, and sleep does not wait for ours")
