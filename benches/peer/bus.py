"""A private session bus, a client that stays connected to it, and a surface for that client to call."""

import itertools
import json
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jeepney  # type: ignore[import-not-found]
from jeepney.io.blocking import open_dbus_connection  # type: ignore[import-not-found]

NAME, ROOT = "org.souveraine.Service1", "/org/souveraine"
PATIENCE = 300
DIM = {
    "summary": "Set how bright it is",
    "parameters": [{"name": "level", "type": "integer", "min": 0, "max": 100}],
    "effect": "reversible",
    "expect": {"at": "/level", "equals": "$level"},
    "undo": {"method": "dim", "arguments": {"level": "$before/level"}},
}
LAMP = {"surface": "lamp", "summary": "The desk lamp", "methods": {"dim": DIM}}


@contextmanager
def private(home: Path) -> Iterator[str]:
    """Gives its address. It has no service files, so nothing is ever started through it."""
    allowed = "".join(f'<allow {what}="*"/>' for what in ("send_destination", "receive_sender", "own"))
    rules = f'<policy context="default">{allowed}</policy>'
    (home / "bus.conf").write_text(f"<busconfig><listen>unix:path={home}/bus</listen>{rules}</busconfig>")
    command = ["dbus-daemon", "--nofork", "--print-address", f"--config-file={home}/bus.conf"]
    with (
        (home / "bus.log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as daemon,
    ):
        try:
            assert daemon.stdout
            yield daemon.stdout.readline().strip()
        finally:
            daemon.terminate()


class Client:
    def __init__(self, address: str) -> None:
        self.connection = open_dbus_connection(address)
        self.agent = ""
        self.levels = itertools.cycle(range(1, 101))

    def call(self, path: str, member: str, signature: str = "", *arguments: object, timeout: float = PATIENCE) -> Any:
        interface, method = member.split(".")
        target = jeepney.DBusAddress(path, NAME, f"org.souveraine.{interface}")
        request = jeepney.new_method_call(target, method, signature or None, arguments)
        return jeepney.wrappers.unwrap_msg(self.connection.send_and_get_reply(request, timeout=timeout))

    def finds_agent(self) -> bool:
        with suppress(jeepney.DBusErrorResponse):
            (self.agent,) = self.call(ROOT, "Service1.FindAgent", "s", "")
            return True
        return False

    @contextmanager
    def listening(self, *members: str) -> Iterator[deque[Any]]:
        rules = [jeepney.MatchRule(type="signal", interface="org.souveraine.Agent1", member=it) for it in members]
        for rule in rules:
            self.connection.bus_proxy.AddMatch(rule)
        with self.connection.filter(jeepney.MatchRule(interface="org.souveraine.Agent1"), queue=deque()) as signals:
            yield signals
        for rule in rules:
            self.connection.bus_proxy.RemoveMatch(rule)

    def turn(self, signals: deque[Any], text: str) -> list[tuple[float, str]]:
        """Runs a turn in the current conversation, and gives each Text signal's arrival and delta."""
        self.call(self.agent, "Agent1.Send", "ssa{sv}", "", text, {})
        heard = []
        while True:
            signal = self.connection.recv_until_filtered(signals, timeout=PATIENCE)
            if signal.header.fields[jeepney.HeaderFields.member] == "Text":
                heard.append((time.monotonic(), signal.body[2]))
            elif signal.body[1] == "completed":
                return heard
            else:
                raise RuntimeError(f"a turn did not complete: {signal.body}")

    def search(self, query: str) -> None:
        if not self.call(self.agent, "Agent1.Search", "sa{sv}", query, {})[0]:
            raise RuntimeError(f"nothing was found for {query!r}")

    def index(self) -> None:
        while True:
            (status,) = self.call(self.agent, "Index1.Advance", "b", False)
            if "problem" in status:
                raise RuntimeError(f"indexing failed: {status}")
            if not status["unread"][1] + status["missing"][1]:
                return

    def write(self, path: str, text: str, timeout: float = PATIENCE) -> None:
        if not self.call(self.agent, "Memory1.Write", "ss", path, text, timeout=timeout)[0]:
            raise RuntimeError(f"writing {path} made no commit")

    def dim(self) -> None:
        arguments = json.dumps({"level": next(self.levels)})
        (outcome,) = self.call(ROOT, "Surfaces1.Call", "ssa{sv}", "lamp.dim", arguments, {"as": ("s", "agent")})
        if outcome["status"][1] != "done":
            raise RuntimeError(f"a surface call was not observed: {outcome}")


def offer_lamp(address: str) -> None:
    """It serves until the bus ends, but each start of the service needs a new one."""
    provider = Client(address)
    provider.call(ROOT, "Surfaces1.Register", "os", "/lamp", json.dumps(LAMP))
    threading.Thread(target=serve_lamp, args=[provider.connection], daemon=True).start()


def serve_lamp(connection: Any) -> None:
    state = json.dumps({"level": 0})
    with connection, suppress(ConnectionError):
        while True:
            request = connection.receive()
            member = request.header.fields.get(jeepney.HeaderFields.member)
            if member == "Invoke":
                state = request.body[1]
                connection.send(jeepney.new_method_return(request, "s", ('{"ok": true}',)))
            elif member == "State":
                connection.send(jeepney.new_method_return(request, "s", (state,)))
