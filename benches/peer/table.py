"""The results as Markdown."""

import statistics

from . import seed
from .figures import OTHERS, TARGETS, Results, Row, Side, Syncing, number

FEWEST_FOR_PERCENTILE = 20


def grid(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(head), *lines[1:]])


def figure(side: Side, row: Row) -> str:
    median = side.median(row)
    if median is None:
        return ""
    text, samples = f"{number(median)} {row.unit}", side.samples[row]
    if len(samples) < FEWEST_FOR_PERCENTILE:
        return text
    return f"{text} ({number(statistics.quantiles(samples, n=20, method='inclusive')[-1])})"


def columns(results: Results) -> dict[str, Side]:
    ours = {f"Ours at {size:g}x": side for size, side in results.ours.items()}
    return ours | {results.peer_name: results.peer} if results.peer.samples else ours


def figures(results: Results, row: Row) -> list[str]:
    return [figure(side, row) for side in columns(results).values()]


def target(row: Row) -> str:
    under = f", {row.times_under_peer:g} times under the peer" if row.times_under_peer else ""
    return f"{row.most:g} {row.unit}{under}"


def growth(results: Results, row: Row) -> str:
    year, decade = results.median(row, 1), results.median(row, 10)
    return f"{decade / year:.1f} of {row.most_growth:g}" if year and decade is not None else ""


def verdict(results: Results, row: Row) -> str:
    if misses := results.misses(row):
        return f"**miss**: {', '.join(misses)}"
    if 1 not in results.ours:
        return ""
    is_whole = 10 in results.ours and (row in results.peer.samples or not row.times_under_peer)
    return "met" if is_whole else "met, as far as measured"


def target_cells(results: Results, row: Row) -> list[str]:
    ratio = results.ratio(row)
    judged = [number(ratio) if ratio else "", growth(results, row), verdict(results, row)]
    return [row.label, target(row), *figures(results, row), *judged]


def syncing(it: Syncing) -> str:
    return f"{number(it.fsync_ms)} of {number(it.whole_ms)} ms, in {it.count:g} calls"


def render(results: Results) -> str:
    sides, ours = list(columns(results)), list(results.ours.values())
    sizes = sides[: len(ours)]
    parts = [
        f"On {results.machine}.",
        f"1x is a year's agent: {seed.TURNS:,} turns and {seed.TURNS // 2:,} commits. Figures are medians, with "
        "the 95th percentile in brackets.\nTargets and the ratio are for 1x. Growth is 10x over 1x, and the most that "
        "it may be. The peer's agent is new,\nand both rows of turns have its one figure, over HTTP.",
        grid(["", "Target", *sides, "Ratio", "Growth", "Result"], [target_cells(results, row) for row in TARGETS]),
        "Time in fsync, from a pass of its own:",
        grid(["", *sizes], [[row.label, *(syncing(side.syncing[row]) for side in ours)] for row in ours[0].syncing]),
        "Without a target:",
        grid(["", *sides], [[row.label, *figures(results, row)] for row in OTHERS]),
    ]
    return "\n\n".join(parts) + "\n"
