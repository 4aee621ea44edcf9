"""What another device has said appears in the open panel."""

import json
import os
import shutil

from person import Person
from support import PROGRAM, eventually, run, souveraine


class Devices(Person):
    def on_phone(self, *arguments):
        """Runs a command in a home of its own, with no service."""
        nowhere = f"unix:path={self.home}/no-bus"
        variables = {"HOME": str(self.home / "phone"), "PATH": os.environ["PATH"]}
        variables |= {"DBUS_SESSION_BUS_ADDRESS": nowhere, "DBUS_SYSTEM_BUS_ADDRESS": nowhere}
        return json.loads(run(PROGRAM, "--json", *arguments, env=variables).splitlines()[-1])

    def test_a_turn_from_the_phone_appears_in_the_open_conversation(self):
        self.begin()
        self.model.script(["Cone 6."])
        self.say("How hot is the kiln?")
        self.see("Cone 6.")
        remote = str(self.home / "remote.git")
        run("git", "init", "--quiet", "--bare", remote)
        souveraine("memory", "sync", "--all", remote)
        (self.home / "phone/.souveraine").mkdir(parents=True)
        shutil.copy(self.home / ".souveraine/config.toml", self.home / "phone/.souveraine")
        souveraine("memory", "sync", "--accept", self.on_phone("agent", "clone", remote)["public_key"])
        self.on_phone("agent", "clone", remote)

        self.model.script(["On Fridays."])
        self.on_phone("ask", "--current", "And when does it fire?")
        self.on_phone("memory", "sync")
        souveraine("memory", "sync")
        eventually(lambda: self.texts("user") == ["How hot is the kiln?", "And when does it fire?"])
        self.see("On Fridays.")
