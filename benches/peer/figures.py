"""What is measured, and what each figure is held to."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# Read before the other options, since the sizes that depend on it are constants.
TINY = "--tiny" in sys.argv
TURNS = 2 if TINY else 50
BEGAN = time.monotonic()


@dataclass(frozen=True)
class Row:
    label: str
    unit: str = "ms"
    # On a year's agent.
    most: float | None = None
    times_under_peer: float | None = None
    # From one year to ten.
    most_growth: float | None = None


START = Row("Start to ready", most=50, times_under_peer=200, most_growth=2)
MEMORY = Row(f"Idle memory, after {TURNS} turns", "MiB", most=20, times_under_peer=35, most_growth=2)
WAKES = Row("Idle wake-ups", "a minute", most=4, most_growth=2)
TURN = Row("A turn, in the long conversation", most=15, times_under_peer=20, most_growth=2)
HTTP_TURN = Row("A turn, in a new one over HTTP", most=15, times_under_peer=20, most_growth=2)
TOKEN = Row("A token to its D-Bus signal", most=2, most_growth=2)
SURFACE = Row("A guarded surface call, observed", most=10, most_growth=2)
WRITE = Row("A durable memory write", most=15, most_growth=5)
SEARCH = Row("A search by words", most=15, most_growth=5)
MEANING = Row("A search by words and meaning", most=45, most_growth=5)
RECALL = Row("What recall by words adds to a turn", most=10, most_growth=5)
TARGETS = [START, MEMORY, WAKES, TURN, HTTP_TURN, TOKEN, SURFACE, WRITE, SEARCH, MEANING, RECALL]

FIRST_TURN = Row("The first turn after a start")
INDEX = Row("The first search, which builds the index")
FRESH_SEARCH = Row("A search just after a write")
REQUEST = Row("A turn's request to the model", "KiB")
LAST_MEMORY = Row("Memory just after all the calls", "MiB")
OTHERS = [FIRST_TURN, INDEX, FRESH_SEARCH, REQUEST, LAST_MEMORY]

Samples = dict[Row, list[float]]
# On the monotonic clock, in seconds.
Span = tuple[float, float]


@dataclass(frozen=True)
class Syncing:
    """The medians of one kind of call."""

    whole_ms: float
    fsync_ms: float
    count: float


@dataclass
class Side:
    samples: Samples = field(default_factory=dict)
    syncing: dict[Row, Syncing] = field(default_factory=dict)

    def median(self, row: Row) -> float | None:
        return statistics.median(self.samples[row]) if row in self.samples else None


@dataclass
class Results:
    machine: str
    # By the agent's size in years.
    ours: dict[float, Side] = field(default_factory=dict)
    peer: Side = field(default_factory=Side)
    peer_name: str = "Peer"

    def median(self, row: Row, size: float) -> float | None:
        return self.ours.get(size, Side()).median(row)

    def ratio(self, row: Row) -> float | None:
        year, peer = self.median(row, 1), self.peer.median(row)
        return peer / year if year and peer else None

    def misses(self, row: Row) -> list[str]:
        year, decade, ratio = self.median(row, 1), self.median(row, 10), self.ratio(row)
        if year is None:
            return []
        found = []
        if row.most and year > row.most:
            found.append("target")
        if row.times_under_peer and ratio and ratio < row.times_under_peer:
            found.append("ratio")
        if row.most_growth and decade and decade > year * row.most_growth:
            found.append("growth")
        return found


def span(action: Callable[[], object]) -> Span:
    began = time.monotonic()
    action()
    return began, time.monotonic()


def spans(action: Callable[[], object], count: int = TURNS) -> list[Span]:
    return [span(action) for _ in range(count)]


def milliseconds(times: list[Span]) -> list[float]:
    return [(ended - began) * 1000 for began, ended in times]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def note(text: str) -> None:
    print(f"[{time.monotonic() - BEGAN:3.0f} s] {text}", file=sys.stderr, flush=True)
