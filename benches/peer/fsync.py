"""How much of a call is spent waiting for the disk."""

import subprocess
from pathlib import Path
from statistics import median

from .figures import Span, Syncing, milliseconds


def variables(home: Path) -> dict[str, str]:
    """Builds the library that logs each fsync, and gives what makes a program load it."""
    library = home / "fsync.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")], check=True)
    return {"LD_PRELOAD": str(library), "FSYNC_LOG": str(home / "fsync.log")}


def logged(home: Path) -> list[Span]:
    lines = (home / "fsync.log").read_text().splitlines()
    return sorted((float(began), float(ended)) for began, ended in map(str.split, lines))


def within(call: Span, syncs: list[Span]) -> list[Span]:
    return [(max(began, call[0]), min(ended, call[1])) for began, ended in syncs if began < call[1] and ended > call[0]]


def covered_ms(syncs: list[Span]) -> float:
    """Time in which two threads both wait counts once."""
    total = reached = 0.0
    for began, ended in syncs:
        total += max(0, ended - max(began, reached))
        reached = max(reached, ended)
    return total * 1000


def share(calls: list[Span], syncs: list[Span]) -> Syncing:
    each = [within(call, syncs) for call in calls]
    return Syncing(median(milliseconds(calls)), median(map(covered_ms, each)), median(map(len, each)))
