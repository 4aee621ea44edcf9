"""Times the encrypted sync of one turn between two devices, through a repository on the same disk.

Each time is that of the command `memory sync`, with the service running. With --tiny the agent is small, and
the figures are not judged.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from peer import seed

from service import NO_PASSES, Service, running  # type: ignore[import-not-found]

TINY = "--tiny" in sys.argv
# An agent's age in years, and the milliseconds and kilobytes that a sync may take then.
TARGETS = {1: (float("inf"), float("inf"))} if TINY else {1: (300, 50), 10: (600, 100)}
RUNS = 2 if TINY else 21
NOTE = {"command": "append", "path": "notes/kiln", "content": "The kiln fires on day {}."}
TURNS = {"a turn": "How was day {}?", "a turn that saves a note": f"CALL memory {json.dumps(NOTE)}"}
SLOW = 1800


def kilobytes(remote: Path) -> float:
    return sum(file.stat().st_size for file in (remote / "objects").rglob("*") if file.is_file()) / 1000


def timed_sync(device: Service, direction: str) -> float | None:
    """Returns None if an automatic sync has done the work first."""
    began = time.perf_counter()
    synced = device.run("memory", "sync", timeout=SLOW)
    return (time.perf_counter() - began) * 1000 if synced[direction] else None


def age(device: Service, years: int) -> None:
    device.stop()
    seed.age(device.home / ".souveraine", years)
    device.restart()


def join(laptop: Service, phone: Service, remote: Path) -> None:
    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
    began = time.perf_counter()
    laptop.run("memory", "sync", "--all", remote, timeout=SLOW)
    print(f"  the whole agent: {time.perf_counter() - began:.1f} s to send, {kilobytes(remote) / 1000:.1f} MB", end="")
    laptop.run("memory", "sync", "--accept", phone.run("agent", "clone", remote)["public_key"], timeout=SLOW)
    began = time.perf_counter()
    phone.run("agent", "clone", remote, timeout=SLOW)
    print(f", {time.perf_counter() - began:.1f} s to clone")
    for device in (laptop, phone):
        device.run("memory", "sync", timeout=SLOW)
        device.run("index", timeout=SLOW)
    os.sync()


def exchange(laptop: Service, phone: Service, remote: Path, message: str) -> list[float]:
    """Returns the median milliseconds to send and to receive, and the median kilobytes."""
    samples: list[list[float]] = [[], [], []]
    for run in range(RUNS * 10):
        before = kilobytes(remote)
        laptop.run("ask", "--current", message.replace("{}", str(run)))
        sent, received = timed_sync(laptop, "sent"), timed_sync(phone, "received")
        if sent and received:
            for column, figure in zip(samples, (sent, received, kilobytes(remote) - before), strict=True):
                column.append(figure)
        if len(samples[0]) == RUNS:
            break
    return [statistics.median(column) for column in samples]


def meets_target(years: int) -> bool:
    max_milliseconds, max_kilobytes = TARGETS[years]
    is_met = True
    print(f"At {years}x:")
    with running(NO_PASSES) as laptop, running(NO_PASSES) as phone:
        remote = laptop.home / "remote.git"
        age(laptop, years)
        join(laptop, phone, remote)
        for name, message in TURNS.items():
            send, receive, size = exchange(laptop, phone, remote, message)
            print(f"  {name}: {send:.0f} ms to send, {receive:.0f} ms to receive, {size:.1f} KB")
            is_met &= max(send, receive) <= max_milliseconds and size <= max_kilobytes
    return is_met


if missed := [years for years in TARGETS if not meets_target(years)]:
    sys.exit(f"a sync costs too much at {missed} times a year's data")
