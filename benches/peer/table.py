"""The results as Markdown."""

import math
import statistics

from . import seed
from .figures import GROWTH, OTHERS, TARGETS, Results, Row, Side, Syncing, amount, number

FEWEST_FOR_PERCENTILE = 20


def grid(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(head), *lines[1:]])


def figure(side: Side, row: Row) -> str:
    median = side.median(row)
    if median is None:
        return ""
    text, samples = amount(median, row), side.samples[row]
    if len(samples) < FEWEST_FOR_PERCENTILE:
        return text
    return f"{text} ({number(statistics.quantiles(samples, n=20, method='inclusive')[-1])})"


def target(row: Row) -> str:
    most = [f"{row.most:g} {row.unit}"] if row.most else []
    return "; ".join(most + ([f"1/{row.times_under_zeroclaw:g} of ZeroClaw's"] if row.times_under_zeroclaw else []))


def ratio(results: Results, row: Row) -> str:
    year, theirs = results.median(row, 1), results.zeroclaw.median(row)
    return number(theirs / year) if year and theirs else ""


def growth(results: Results, row: Row) -> str:
    if not row.most_growth:
        return "the same target" if row.is_flat else ""
    year, decade = results.median(row, 1), results.median(row, 10)
    measured = f"{decade / year:.2f}" if year and decade and math.isfinite(year + decade) else "?"
    return f"{measured} of {row.most_growth:g}"


def verdict(results: Results, row: Row) -> str:
    if misses := results.misses(row):
        return f"**miss**: {', '.join(misses)}"
    checks = results.checks(row).values()
    if not any(checks):
        return "not measured" if checks else ""
    return "met" if all(checks) else "met, as far as measured"


def names(results: Results, rows: list[Row]) -> list[str]:
    return [side.name for side in results.sides(rows)]


def figures(results: Results, row: Row, rows: list[Row]) -> list[str]:
    return [figure(side, row) for side in results.sides(rows)]


def targets(results: Results) -> str:
    def cells(row: Row) -> list[str]:
        judged = [ratio(results, row), growth(results, row), verdict(results, row)]
        return [row.label, target(row), *figures(results, row, TARGETS), *judged]

    return grid(["", "Target", *names(results, TARGETS), "Ratio", "Growth", "Result"], list(map(cells, TARGETS)))


def growths(results: Results) -> str:
    rows = [[row.label, *figures(results, row, GROWTH), growth(results, row), verdict(results, row)] for row in GROWTH]
    return grid(["", *names(results, GROWTH), "Growth", "Result"], rows)


def syncing(it: Syncing) -> str:
    return f"{number(it.fsync_ms)} of {number(it.whole_ms)} ms, in {it.count:g} calls"


def fsyncs(results: Results) -> str:
    sides = [side for side in results.ours.values() if side.syncing]
    rows = [
        [row.label, *(syncing(side.syncing[row]) for side in sides)] for first in sides[:1] for row in first.syncing
    ]
    return grid(["", *(side.name for side in sides)], rows)


def render(results: Results) -> str:
    parts = [
        f"On {results.machine}.",
        f"1x is a year's agent, with {seed.TURNS:,} turns and {seed.TURNS // 2:,} commits. The peers' agents are new. "
        "Figures are medians, with the\n95th percentile in brackets. Targets are for 1x. The ratio is ZeroClaw's "
        "figure over ours at 1x. Growth is 10x over 1x,\nand the most that it may be.",
        targets(results),
        "With a target only for their growth:",
        growths(results),
        "Time in fsync, from a pass of its own:",
        fsyncs(results),
        "Without a target:",
        grid(["", *names(results, OTHERS)], [[row.label, *figures(results, row, OTHERS)] for row in OTHERS]),
    ]
    return "\n\n".join(parts) + "\n"
