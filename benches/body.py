"""How fast an event becomes a signal, and how often a quiet service wakes. `benches/body` runs this.

Every source is the real daemon, except sessiond, which is a socket that answers as it does.
With --tiny there are only a few events and a moment of quiet, and the figures are not judged.
"""

import json
import os
import socketserver
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from gi.repository import Gio, GLib  # type: ignore[import-not-found]
from hardware import Hardware, charge  # type: ignore[import-not-found]
from support import PROGRAM, eventually, run, souveraine  # type: ignore[import-not-found]

NAME, ROOT, BODY = "org.souveraine.Service1", "/org/souveraine", "org.souveraine.Body1"
TINY = "--tiny" in sys.argv
ROUNDS, SETTLING_SECONDS, QUIET_MINUTES = (4, 0, 0.01) if TINY else (200, 30, 3)
PATIENCE_SECONDS = 30
MOST_MILLISECONDS = 10
MOST_WAKES = 4


class Sessiond(socketserver.StreamRequestHandler):
    locked = False
    subscriber: "Sessiond"

    def handle(self) -> None:
        for line in self.rfile:
            if json.loads(line)["op"] == "subscribe":
                Sessiond.subscriber = self
            self.wfile.write(json.dumps({"ok": True, "locked": Sessiond.locked}).encode() + b"\n")

    @classmethod
    def lock(cls, locked: bool) -> None:
        cls.locked = locked
        cls.subscriber.wfile.write(b'{"event": {}}\n')


def start(*command: str, env: dict[str, str] | None = None) -> int:
    return subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid


def start_neighbours(hardware: Hardware) -> None:
    socket = Path(os.environ["XDG_RUNTIME_DIR"], "souveraine/sessiond.sock")
    socket.parent.mkdir()
    server = socketserver.ThreadingUnixStreamServer(str(socket), Sessiond)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    run("systemctl", "start", "polkit", "NetworkManager")
    run("systemctl", "mask", "--runtime", "upower")
    for daemon in ("upowerd", "iio-sensor-proxy"):
        start(f"/usr/libexec/{daemon}", env=hardware.environment())
    start("sway", "--config", "/dev/null", env=os.environ | {"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman"})


def time_events(bus: Gio.DBusConnection, key: str, values: list[object], cause: Callable[..., None]) -> list[float]:
    """Milliseconds from each cause until a signal carries its value."""
    signals: list[tuple[float, GLib.Variant]] = []
    subscription = bus.signal_subscribe(
        NAME, None, "PropertiesChanged", ROOT, BODY, 0, lambda *signal: signals.append((time.perf_counter(), signal[5]))
    )
    # So that the wait below ends even if nothing arrives.
    ticks = GLib.timeout_add_seconds(PATIENCE_SECONDS, lambda: True)
    times = []
    for value in values * (ROUNDS // len(values)):
        time.sleep(0.05)
        began = time.perf_counter()
        cause(value)
        while not (
            ends := [at for at, body in signals if body[1].get("Beliefs", {}).get(key, {}).get("value") == value]
        ):
            if time.perf_counter() - began > PATIENCE_SECONDS:
                raise SystemExit(f"No signal said that {key} is {value}.")
            GLib.MainContext.default().iteration(True)
        times.append((ends[0] - began) * 1000)
        signals.clear()
    GLib.source_remove(ticks)
    bus.signal_unsubscribe(subscription)
    return times


def wakes(pid: int) -> int:
    """How often its threads have gone to sleep, which each does once for each time that it woke."""
    lines = [line for task in Path(f"/proc/{pid}/task").iterdir() for line in (task / "status").read_text().split("\n")]
    return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt_switches"))


def main() -> None:
    hardware = Hardware()
    cell = hardware.battery(80)
    hardware.sensors(lux=120)
    start_neighbours(hardware)
    # With the watchdog that the unit sets.
    anywhere = "127.0.0.1:0"
    variables = {"WATCHDOG_USEC": "120000000", "SOUVERAINE_SERVER_BIND": anywhere, "SOUVERAINE_STOCK_SHELL": anywhere}
    service = start(PROGRAM, "server", env=hardware.environment() | variables)
    eventually(lambda: NAME in run("busctl", "--user", "list", "--acquired"))
    bus = Gio.bus_get_sync(Gio.BusType.SESSION)

    def report(is_on: bool) -> None:
        state = GLib.Variant("(a{sv})", [{"do_not_disturb": GLib.Variant("b", is_on)}])
        bus.call_sync(NAME, ROOT, BODY, "Report", state, None, 0, -1)

    report(False)
    others = ("model", "notifications")
    eventually(lambda: all(it["health"] == "live" or it["name"] in others for it in souveraine("status")["neighbours"]))
    events: dict[str, tuple[str, list[object], Callable[..., None]]] = {
        "a battery's uevent": ("battery.level", [79, 80], lambda level: hardware.change(cell, **charge(level))),
        "sessiond's push": ("session.locked", [True, False], Sessiond.lock),
        "a shell's report": ("user.do_not_disturb", [True, False], report),
    }
    slowest = 0.0
    for name, (key, values, cause) in events.items():
        times = time_events(bus, key, values, cause)
        median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"{name} to its signal: median {median:.1f} ms, 95th percentile {high:.1f} ms", flush=True)
        slowest = max(slowest, high)

    time.sleep(SETTLING_SECONDS)
    before = wakes(service)
    time.sleep(QUIET_MINUTES * 60)
    rate = (wakes(service) - before) / QUIET_MINUTES
    print(f"wakes with all sources attached and quiet: {rate:.1f} a minute")
    if not TINY and (slowest >= MOST_MILLISECONDS or rate > MOST_WAKES):
        raise SystemExit(f"The targets are under {MOST_MILLISECONDS} ms, and {MOST_WAKES} wakes a minute.")


if __name__ == "__main__":
    main()
