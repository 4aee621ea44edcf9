"""Starts a server, and reads what its whole process tree uses."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .figures import ANONYMOUS, MEMORY, TINY, WAKES, Samples, Span

LONGEST_START = 180
# For background work to end, and for idle threads to leave their pools.
SETTLING_SECONDS = 0.2 if TINY else 20


def unit_variables() -> dict[str, str]:
    """Returns what this checkout's systemd unit sets."""
    lines = (Path(__file__).parents[2] / "systemd/souveraine.service").read_text().splitlines()
    return dict(line.split("=", 2)[1:] for line in lines if line.startswith("Environment="))


@dataclass(frozen=True)
class Started:
    pid: int
    start: Span


def installed_version(folder: Path) -> str:
    """Reads the mark that each of the `get-` scripts leaves when it is done."""
    marks = sorted(folder.glob("installed-*"), key=os.path.getmtime)
    if not marks:
        raise SystemExit(f"{folder} is not filled: run benches/get-{folder.name} {folder.parent}")
    return marks[-1].name.removeprefix("installed-")


@contextmanager
def serving(
    command: Sequence[str | Path], variables: dict[str, str], is_ready: Callable[[], bool]
) -> Iterator[Started]:
    home = Path(variables["HOME"])
    with (home / "output.log").open("ab") as log:
        began = time.monotonic()
        process = subprocess.Popen(
            command, env=variables, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    try:
        while not is_ready():
            waited = time.monotonic() - began
            if process.poll() is not None or waited > LONGEST_START:
                raise RuntimeError(f"{command[0]} did not start; see {log.name}")
            # Asking more often would take a core from what is starting.
            time.sleep(max(0.0005, waited / 200))
        yield Started(process.pid, (began, time.monotonic()))
    finally:
        stop(process)


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(20)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def statuses(root: Path) -> dict[int, dict[str, str]]:
    found = {}
    for path in root.glob("[0-9]*"):
        with suppress(OSError):
            pairs = (line.partition(":") for line in (path / "status").read_text().splitlines())
            found[int(path.name)] = {key: value for key, _, value in pairs}
    return found


def tree(root: int) -> dict[int, dict[str, str]]:
    everyone, members = statuses(Path("/proc")), [root]
    for parent in members:
        members += [pid for pid, status in everyone.items() if int(status["PPid"]) == parent]
    return {pid: everyone[pid] for pid in members}


def mib(root: int, field: str) -> float:
    """Sums a field of /proc/PID/status."""
    return sum(int(status.get(field, "0").split()[0]) for status in tree(root).values()) / 1024


def sleeps(root: int) -> dict[int, int]:
    """How often each thread has gone to sleep, which it does once for each time that it woke."""
    threads = (it for pid in tree(root) for it in statuses(Path(f"/proc/{pid}/task")).items())
    return {thread: int(status["voluntary_ctxt_switches"]) for thread, status in threads}


def idle(roots: list[int], seconds: float) -> list[Samples]:
    time.sleep(SETTLING_SECONDS)
    counts = [sleeps(root) for root in roots]
    time.sleep(seconds)
    return [idle_since(root, before, seconds) for root, before in zip(roots, counts, strict=True)]


def idle_since(root: int, before: dict[int, int], seconds: float) -> Samples:
    after, resident = sleeps(root), mib(root, "VmRSS")
    if not resident:
        raise RuntimeError(f"process {root} ended while it was idle")
    # A thread that has ended took its count along, but it woke at least once.
    wakes = sum(count - before.get(thread, 0) for thread, count in after.items()) + len(before.keys() - after.keys())
    return {MEMORY: [resident], ANONYMOUS: [mib(root, "RssAnon")], WAKES: [wakes * 60 / seconds]}
