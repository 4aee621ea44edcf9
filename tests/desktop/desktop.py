"""The fixture: an empty home, faked hardware and a scripted model, on the rig's buses and sway."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from hardware import Hardware
from support import PROGRAM, Model, eventually, run


class Desktop(unittest.TestCase):
    def setUp(self):
        # Not in /tmp, which is shared with the host: a change in any parent folder of the home wakes Quickshell.
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)))
        os.environ["HOME"] = str(self.home)
        self.hardware = Hardware()
        # umockdev allows only one test bed at a time.
        self.addCleanup(delattr, self.hardware, "bed")
        self.model = Model()
        self.addCleanup(self.model.server_close)
        self.model.configure(self.home)

    def start(self, name, *command, **options):
        with open(self.home / f"{name}.log", "a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def start_service(self, **variables):
        service = self.start("service", PROGRAM, "server", env=self.hardware.environment() | variables)
        eventually(lambda: "org.souveraine.Service1" in run("busctl", "--user", "list", "--acquired"))
        return service

    def reconfigure(self, more):
        self.model.configure(self.home, more)
        name = "org.souveraine.Service1"
        run("busctl", "--user", "call", name, "/org/souveraine", name, "Reload")

    def start_daemon(self, name):
        """Starts a real system daemon on the fake hardware. Starts polkitd first, because they abort without it."""
        if "PolicyKit1" not in run("busctl", "--system", "list", "--acquired"):
            self.start("polkitd", "/usr/lib/polkit-1/polkitd")
            eventually(lambda: "PolicyKit1" in run("busctl", "--system", "list", "--acquired"))
        return self.start(name, f"/usr/libexec/{name}", env=self.hardware.environment())
