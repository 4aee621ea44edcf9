"""The service under a real user systemd, as an ordinary user. `tests/desktop/run` logs that user in."""

import json
import os
import re
import signal
import subprocess
import unittest
from pathlib import Path

from support import HOLD, PROGRAM, Model, belief, believes, call, eventually, run, souveraine

NAME = "org.souveraine.Service1"


def show(key):
    return run("systemctl", "--user", "show", "souveraine", "--value", "--property", key)


def busctl(*arguments):
    return json.loads(run("busctl", "--user", "--json=short", *arguments))["data"]


def as_root(verb, unit):
    Path("/run/systemctl").write_text(f"{verb} {unit}\n")


def causes():
    outbox = Path.home() / ".souveraine/state/outbox.json"
    return {it["text"]: it.get("cause") for it in json.loads(outbox.read_text())} if outbox.exists() else {}


def hint(name, value):
    session = "org.freedesktop.login1", "/org/freedesktop/login1/session/auto", "org.freedesktop.login1.Session"
    run("busctl", "call", *session, f"Set{name}Hint", "b", value)


class SystemDaemons(unittest.TestCase):
    """The service runs as a systemd unit, outside the login session whose state it has to find."""

    def setUp(self):
        self.start_service()
        self.addCleanup(run, "systemctl", "--user", "stop", "trial")

    def start_service(self):
        unit = ["--unit=trial", "--collect", "--service-type=notify", "--property=UMask=0077"]
        run("systemd-run", "--user", *unit, PROGRAM, "server")

    def test_logind(self):
        believes("session.sleeping", False)
        self.assertIsNone(belief("session.locked")["value"], "a hint that was never set proves nothing")
        self.assertIsNone(belief("user.idle")["value"])
        self.assertEqual(call("screen.lock")["status"], "unconfirmed", "no locker runs")

        monitor = ["gdbus", "monitor", "--system", "--dest", "org.freedesktop.login1"]
        with subprocess.Popen(monitor, stdout=subprocess.PIPE, text=True) as locker:
            next(line for line in locker.stdout if "is owned" in line)
            asking = subprocess.Popen([PROGRAM, "surface", "call", "screen.lock"], stdout=subprocess.PIPE, text=True)
            next(line for line in locker.stdout if "Session.Lock" in line)
            hint("Locked", "true")
            locker.kill()
        self.assertEqual(asking.communicate()[0], "done\n")
        believes("user.presence", "away")

        # systemd restarts logind so quickly that only the log shows the disconnection.
        as_root("kill", "systemd-logind")
        log = Path.home() / ".souveraine/logs/souveraine.log"
        eventually(lambda: re.search("(?s)logind: not running.*logind: connected", log.read_text()))
        self.assertIsNone(belief("session.locked")["value"], "it has forgotten the hint, which is no unlock")
        hint("Locked", "true")
        believes("session.locked", True)
        hint("Locked", "false")
        believes("session.locked", False)
        hint("Idle", "true")
        believes("user.idle", True)

    def test_an_inhibitor_is_seen_and_respected(self):
        as_root("start", "inhibitor")
        self.addCleanup(as_root, "stop", "inhibitor")
        believes("session.inhibitors", ["idle: backup", "sleep: backup"])
        self.assertEqual(call("power.suspend")["reason"], '"backup" holds off sleep')

    def test_a_launched_app_has_its_own_scope_and_outlives_the_service(self):
        entry = Path.home() / ".local/share/applications/probe.desktop"
        entry.parent.mkdir(parents=True, exist_ok=True)
        script = Path.home() / "probe"
        script.write_text('echo $$ "$1" >probe.out; exec sleep 60')
        entry.write_text(f"[Desktop Entry]\nType=Application\nName=Probe\nExec=sh {script} '$HOME'\n")
        asking = subprocess.Popen(
            [PROGRAM, "surface", "call", "apps.launch", '{"app": "probe"}'], stdout=subprocess.PIPE
        )
        told = script.with_suffix(".out")
        process, argument = eventually(lambda: told.exists() and told.read_text()).split()
        self.addCleanup(os.kill, int(process), signal.SIGKILL)
        self.assertRegex(asking.communicate()[0], b"(?s)^unconfirmed.*no compositor.*app-souveraine-probe")
        run("systemctl", "--user", "restart", "trial")
        self.assertEqual(argument, "$HOME")
        self.assertRegex(Path(f"/proc/{process}/cgroup").read_text(), r"app.slice/app-souveraine-probe-\w+\.scope")
        self.assertNotIn("Umask:\t0077", Path(f"/proc/{process}/status").read_text(), "it inherits nothing of ours")

    def test_a_reminder_waits_for_a_unit(self):
        def start(name, status):
            gate = Path.home() / f"{name}.fifo"
            os.mkfifo(gate)
            script = f"echo No space left, password=hunter2; cat {gate}; exit {status}"
            run("systemd-run", "--user", f"--unit={name}", "sh", "-c", script)
            return gate

        def journal():
            return "\n".join(call("machine.journal", unit="night-backup")["result"]["results"])

        gates = [start("night-backup", 3), start("build", 0), start("late", 4)]
        # journald can tell a line's unit only while the process that wrote it is still there.
        eventually(lambda: "]: No space left, password=[secret]" in journal())
        run(PROGRAM, "remind", "when unit night-backup fails", "Backup")
        run(PROGRAM, "remind", "when build.service stops", "Build")
        run(PROGRAM, "remind", "when unit late fails", "Late")
        as_root("start", "inhibitor")
        believes("session.inhibitors", ["idle: backup", "sleep: backup"])
        run(PROGRAM, "remind", "when unit inhibitor stops", "System")
        typo = subprocess.run([PROGRAM, "remind", "when unit bakup fails", "Typo"], capture_output=True, check=False)
        self.assertIn(b"no such unit", typo.stdout + typo.stderr)
        self.assertEqual(causes(), {})

        as_root("stop", "inhibitor")
        for gate in gates[:2]:
            gate.write_text("")
        expected = {
            "Backup": "night-backup.service has failed with exit status 3.",
            "Build": "build.service has stopped.",
            "System": "inhibitor.service has stopped.",
        }
        eventually(lambda: causes() == expected)

        failed = call("machine.units")["result"]["results"]
        self.assertIn(("night-backup.service", "user"), [(it["unit"], it["of"]) for it in failed])
        eventually(lambda: "status=3" in journal())

        run("systemctl", "--user", "stop", "trial")
        gates[2].write_text("")
        self.start_service()
        eventually(lambda: causes() == expected | {"Late": "late.service has failed with exit status 4."})
        for text in ("Backup", "Build", "System", "Late"):
            run(PROGRAM, "schedule", "cancel", text)

    def test_networkmanager(self):
        for _ in range(2):
            as_root("start", "NetworkManager")
            believes("network.connectivity", "none")
            # The loopback device is the only one that the rig gives it.
            eventually(lambda: "The network lo is connected" in run(PROGRAM, "remind", "when I join LO", "Joined"))
            as_root("stop", "NetworkManager")
            believes("network.connectivity", None)

    def test_the_joining_of_a_network_fires_a_reminder(self):
        as_root("start", "NetworkManager")
        self.addCleanup(as_root, "stop", "NetworkManager")
        believes("network.connectivity", "none")
        run(PROGRAM, "remind", "when I join kiln", "Arrived")
        as_root("start", "join")
        eventually(lambda: causes().get("Arrived") == "The network Kiln is connected.")
        run(PROGRAM, "schedule", "cancel", "Arrived")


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

        # The unit's hardening still lets `bash` create its sandbox, with its own PID namespace.
        model.script([("bash", {"command": "cat /proc/1/comm"})], ["Done."])
        # A command that could not be undone would wait for consent, so this shows that it has its overlay too.
        project = Path.home() / "project"
        project.mkdir()
        run(PROGRAM, "ask", "Who is first?", cwd=project)
        self.assertIn("souveraine-init", model.requests.pop()["messages"][-1]["content"])
        model.requests.clear()

        # It restarts after SIGKILL, with its conversation intact.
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

        # A reload survives a config that hides the data folder. A start fails on it, and systemd does not retry.
        model.configure(Path.home(), "[server]\ndata_dir = 7")
        run("systemctl", "--user", "reload", "souveraine")
        log = Path.home() / ".souveraine/logs/souveraine.log"
        eventually(lambda: "config.toml:5: server.data_dir" in log.read_text())
        os.kill(int(show("MainPID")), signal.SIGKILL)
        eventually(lambda: (show("ActiveState"), show("ExecMainStatus")) == ("failed", "78"))
