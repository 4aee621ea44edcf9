"""Starts a server, and reads what its whole process tree uses."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .figures import MEMORY, WAKES, Samples, Span

LONGEST_START = 180
# For background work to end, and for idle threads to leave their pools.
SETTLING_SECONDS = 20


@dataclass(frozen=True)
class Started:
    pid: int
    start: Span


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


def resident_mib(root: int) -> float:
    return sum(int(status.get("VmRSS", "0").split()[0]) for status in tree(root).values()) / 1024


def sleeps(root: int) -> dict[int, int]:
    """How often each thread has gone to sleep, which it does once for each time that it woke."""
    threads = (it for pid in tree(root) for it in statuses(Path(f"/proc/{pid}/task")).items())
    return {thread: int(status["voluntary_ctxt_switches"]) for thread, status in threads}


def idle(root: int, seconds: float) -> Samples:
    time.sleep(min(SETTLING_SECONDS, seconds))
    before = sleeps(root)
    time.sleep(seconds)
    after = sleeps(root)
    # A thread that has ended took its count along, but it woke at least once.
    wakes = sum(count - before.get(thread, 0) for thread, count in after.items()) + len(before.keys() - after.keys())
    return {MEMORY: [resident_mib(root)], WAKES: [wakes * 60 / seconds]}
