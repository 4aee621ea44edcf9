"""A stand-in for sessiond, so that the agent has the same body on every machine."""

import json
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BATTERY = 63


def answer(op: str) -> dict[str, object]:
    charge = {"capacity": BATTERY, "plugged": False, "conclusion": "on_battery"}
    entry = {"ts": int(time.time()), "snapshot": {"placement": {"belief": "table", "confidence": 0.9}}}
    answers: dict[str, dict[str, object]] = {
        "subscribe": {},
        "device_state": {"device_state": "active", "locked": False, "panel_on": True, "idle_secs": 0, "charge": charge},
        "bearer": {"applied": "cellular"},
        "forensic_log": {"entries": [entry]},
    }
    return {"ok": True, **answers[op]} if op in answers else {"ok": False, "reason": "not supported"}


class Sessiond(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        with suppress(ConnectionError):
            for line in self.rfile:
                self.wfile.write(json.dumps(answer(json.loads(line)["op"])).encode() + b"\n")


@contextmanager
def sessiond(socket: Path) -> Iterator[None]:
    socket.parent.mkdir(parents=True)
    with socketserver.ThreadingUnixStreamServer(str(socket), Sessiond) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
