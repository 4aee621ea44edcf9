"""The service under a real user systemd, as an ordinary user. `tests/desktop/run` logs that user in."""

import json
import os
import signal
import unittest
from pathlib import Path

from support import HOLD, PROGRAM, Model, eventually, run, souveraine

NAME = "org.souveraine.Service1"


def show(key):
    return run("systemctl", "--user", "show", "souveraine", "--value", "--property", key)


def busctl(*arguments):
    return json.loads(run("busctl", "--user", "--json=short", *arguments))["data"]


class UserUnit(unittest.TestCase):
    def test_the_life_of_the_unit(self):
        model = Model()
        self.addCleanup(model.server_close)
        model.configure(Path.home())
        self.assertTrue(souveraine("init")["service_enabled"])
        self.assertEqual((show("UnitFileState"), show("ActiveState")), ("enabled", "active"))
        run("systemd-analyze", "--user", "verify", Path.home() / ".config/systemd/user/souveraine.service")
        run("systemctl", "--user", "stop", "souveraine")
        self.assertEqual((show("ActiveState"), show("Result")), ("inactive", "success"))

        # A call activates it.
        agent = busctl("get-property", NAME, "/org/souveraine", NAME, "DefaultAgent")
        eventually(lambda: show("ActiveState") == "active")
        self.assertEqual(souveraine("status")["pid"], int(show("MainPID")))
        self.assertGreater(int(show("WatchdogTimestampMonotonic")), 0)

        # It comes back after SIGKILL, with its conversation whole.
        model.script(["Fridays, noted."], [HOLD])
        run(PROGRAM, "ask", "The kiln fires on Fridays.")
        busctl("call", NAME, agent, "org.souveraine.Agent1", "Send", "ssa{sv}", "", "And glazes?", "0")
        eventually(lambda: len(model.requests) == 2)
        before = souveraine("conversation", "show")
        os.kill(int(show("MainPID")), signal.SIGKILL)
        eventually(lambda: (show("NRestarts"), show("ActiveState")) == ("1", "active"))
        self.assertEqual(souveraine("conversation", "show")[: len(before)], before)
        run(PROGRAM, "ask", "Still there?")
        self.assertRegex(json.dumps(model.requests[-1]["messages"]), "Fridays, noted.*And glazes.*Still there")

        # A reload survives a bad config. A start does not, and is not tried again.
        model.configure(Path.home(), "max_retries = -1")
        run("systemctl", "--user", "reload", "souveraine")
        log = Path.home() / ".souveraine/logs/souveraine.log"
        eventually(lambda: "config.toml:4: bifrost.max_retries" in log.read_text())
        os.kill(int(show("MainPID")), signal.SIGKILL)
        eventually(lambda: (show("ActiveState"), show("ExecMainStatus")) == ("failed", "78"))
