"""What is measured, and what each figure is held to."""

import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# Read before the other options, since the sizes that depend on it are constants.
TINY = "--tiny" in sys.argv
TURNS = 2 if TINY else 50
BEGAN = time.monotonic()
# An operation is not repeated once its runs have taken this long together.
REPEAT_SECONDS = 10
# A command or a large write is given up after this long, and its figure is infinite. A tiny run judges no speed.
LIMIT_SECONDS = 600 if TINY else 60
# At 1x.
SHOWN_MESSAGES, FINISHED_TODOS, KEYS = (20, 2, 10) if TINY else (2_000, 500, 1_000)


@dataclass(frozen=True)
class Row:
    label: str
    unit: str = "ms"
    # These two are for a year's agent.
    most: float | None = None
    times_under_zeroclaw: float | None = None
    # From 1x to 10x.
    most_growth: float | None = None
    # Whether the targets for 1x hold at 10x too.
    is_flat: bool = False


START = Row("Start to ready", most=20, times_under_zeroclaw=4, is_flat=True)
MEMORY = Row(f"Idle memory, after {TURNS} turns", "MiB", most=18, times_under_zeroclaw=3, most_growth=1.2)
ANONYMOUS = Row("The anonymous part of idle memory", "MiB")
WAKES = Row("Idle wake-ups", "a minute", most=2, is_flat=True)
TURN = Row("A turn in the long conversation", most=12, most_growth=1.5)
NEW_TURN = Row("A turn of a new agent", times_under_zeroclaw=3)
FIRST_TURN = Row("The first turn after a start", most=40, most_growth=2)
WRITE = Row("A durable memory write", most=10, most_growth=1.5)
SEARCH = Row("A search by words", most=15, most_growth=3)
FORGET = Row("Forgetting a phrase", "s", most=2, most_growth=12)
EXPORT = Row("Exporting the agent", "s", most=1.5, most_growth=12)
FIRST_REQUEST = Row("The first request to the model", "KB", most=12, is_flat=True)
HTTP_TURN = Row("A turn in a new conversation, over HTTP", most=15, most_growth=2)
TOKEN = Row("A token to its D-Bus signal", most=2, most_growth=2)
SURFACE = Row("A guarded surface call, observed", most=10, most_growth=2)
MEANING = Row("A search by words and meaning", most=45, most_growth=5)
RECALL = Row("What recall by words adds to a turn", most=10, most_growth=5)
TARGETS = [START, MEMORY, ANONYMOUS, WAKES, TURN, NEW_TURN, FIRST_TURN, WRITE, SEARCH, FORGET, EXPORT, FIRST_REQUEST]
TARGETS += [HTTP_TURN, TOKEN, SURFACE, MEANING, RECALL]

SHOW = Row(f"Showing a conversation of {SHOWN_MESSAGES:,} messages, or {SHOWN_MESSAGES * 10:,}", most_growth=12)
TODO_TURN = Row(f"A turn beside {FINISHED_TODOS:,} finished todos, or {FINISHED_TODOS * 10:,}", most_growth=1.5)
FRONTMATTER = Row(f"Rewriting a note with {KEYS:,} keys of frontmatter, or {KEYS * 10:,}", most_growth=12)
LETTA_PAGE = Row("A page of the agent's messages, by Letta's API", most_growth=2)
FORGET_MEMORY = Row("Idle memory after forgetting", "MiB", most_growth=1.2)
FORGET_ANONYMOUS = Row("The anonymous part of memory after forgetting", "MiB")
GROWTH = [SHOW, TODO_TURN, FRONTMATTER, LETTA_PAGE, FORGET_MEMORY, FORGET_ANONYMOUS]

INDEX = Row("Building the search index", "s")
FRESH_SEARCH = Row("A search just after a write")
NEW_REQUEST = Row("A new agent's first request to the model", "KB")
REQUEST = Row("A request in the long conversation", "KB")
LAST_MEMORY = Row("Memory just after all the calls", "MiB")
OTHERS = [INDEX, FRESH_SEARCH, NEW_REQUEST, REQUEST, LAST_MEMORY]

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
    """One column of the table."""

    name: str
    samples: Samples = field(default_factory=dict)
    syncing: dict[Row, Syncing] = field(default_factory=dict)

    def median(self, row: Row) -> float | None:
        return statistics.median(self.samples[row]) if row in self.samples else None


@dataclass
class Results:
    machine: str
    # By the agent's size in years.
    ours: dict[float, Side] = field(default_factory=dict)
    released: dict[float, Side] = field(default_factory=dict)
    zeroclaw: Side = field(default_factory=lambda: Side("ZeroClaw"))
    openclaw: Side = field(default_factory=lambda: Side("OpenClaw"))

    def sides(self, rows: list[Row]) -> list[Side]:
        """Those that have a figure for any of the rows."""
        everyone = [*self.ours.values(), *self.released.values(), self.zeroclaw, self.openclaw]
        return [side for side in everyone if any(row in side.samples for row in rows)]

    def median(self, row: Row, size: float) -> float | None:
        return self.ours[size].median(row) if size in self.ours else None

    def share_of_zeroclaw(self, row: Row) -> float | None:
        """The most that ZeroClaw's figure allows ours to be."""
        theirs = self.zeroclaw.median(row)
        return theirs / row.times_under_zeroclaw if theirs and row.times_under_zeroclaw else None

    def checks(self, row: Row) -> dict[str, bool | None]:
        """Whether each of the row's targets is met, or None if a figure for it is lacking."""
        year, decade = self.median(row, 1), self.median(row, 10)
        limits = {"target": row.most} if row.most else {}
        shares = {"ratio": self.share_of_zeroclaw(row)} if row.times_under_zeroclaw else {}
        checks = {name: is_within(year, limit) for name, limit in (limits | shares).items()}
        if row.is_flat:
            checks |= {f"{name} at 10x": is_within(decade, limit) for name, limit in (limits | shares).items()}
        if row.most_growth:
            checks["growth"] = is_within(decade, None if year is None else year * row.most_growth)
        return checks

    def misses(self, row: Row) -> list[str]:
        return [name for name, is_met in self.checks(row).items() if is_met is False]


def is_within(value: float | None, limit: float | None) -> bool | None:
    if value == math.inf:
        return False
    return None if value is None or limit is None else value <= limit


def span(action: Callable[[], object]) -> Span:
    began = time.monotonic()
    action()
    return began, time.monotonic()


def repeat(timed: Callable[[], Span], count: int = TURNS) -> list[Span]:
    times = [timed()]
    while len(times) < count and times[-1][1] - times[0][0] < REPEAT_SECONDS:
        times.append(timed())
    return times


def spans(action: Callable[[], object], count: int = TURNS) -> list[Span]:
    return repeat(lambda: span(action), count)


def seconds(times: list[Span]) -> list[float]:
    return [ended - began for began, ended in times]


def milliseconds(times: list[Span]) -> list[float]:
    return [it * 1000 for it in seconds(times)]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def amount(value: float, row: Row) -> str:
    return f"over {LIMIT_SECONDS} s" if value == math.inf else f"{number(value)} {row.unit}"


def note(text: str) -> None:
    print(f"[{time.monotonic() - BEGAN:3.0f} s] {text}", file=sys.stderr, flush=True)
