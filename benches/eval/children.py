"""The programs that the evaluation starts, each of which ends with its `with` block."""

import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Process = subprocess.Popen[str]


@contextmanager
def started(*command: str | Path, **options: Any) -> Iterator[Process]:
    with subprocess.Popen(command, text=True, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


def wait_until(is_ready: Callable[[], bool], process: Process, log: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not is_ready():
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"{log.stem} did not start:\n{log.read_text()[-2000:]}")
        time.sleep(0.05)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_healthy(origin: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{origin}/health", timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def llama_server(model: Path, window: int, log: Path) -> Iterator[str]:
    """Gives the URL. With one slot, each case finds the start of its prompt in the cache."""
    if not shutil.which("llama-server"):
        raise SystemExit("llama-server is not on PATH. packaging/get-llama installs it.")
    port = free_port()
    command = ["nice", "llama-server", "--model", str(model), "--host", "127.0.0.1", "--port", str(port)]
    command += ["--ctx-size", str(window), "--parallel", "1", "--cache-ram", "0", "--jinja", "--no-webui", "--offline"]
    with log.open("w") as output, started(*command, stdout=output, stderr=output) as server:
        wait_until(lambda: is_healthy(f"http://127.0.0.1:{port}"), server, log, 300)
        yield f"http://127.0.0.1:{port}/v1"


@contextmanager
def private_bus(folder: Path) -> Iterator[str]:
    """Gives the address of a bus that can activate nothing."""
    allowed = "".join(f'<allow {what}="*"/>' for what in ("send_destination", "receive_sender", "own"))
    address, config, log = f"unix:path={folder}/bus", folder / "bus.conf", folder / "dbus-daemon.log"
    config.write_text(f'<busconfig><listen>{address}</listen><policy context="default">{allowed}</policy></busconfig>')
    with log.open("w") as output, started("dbus-daemon", "--nofork", f"--config-file={config}", stderr=output) as bus:
        wait_until((folder / "bus").exists, bus, log, 30)
        yield address
