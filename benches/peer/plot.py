"""The results as SVG: each figure over its target, on one logarithmic axis."""

import itertools
import math
from dataclasses import dataclass
from html import escape

from .figures import TARGETS, Results, Row, Side, amount, number

WIDTH, LEFT, RIGHT, TOP = 900, 290, 790, 72
LINE, GAP = 15, 14
OUR_COLOURS, RELEASED_COLOURS = ["#1f6fb2", "#7db4de", "#2a9d8f"], ["#777777", "#bbbbbb"]
ZEROCLAW_COLOUR, OPENCLAW_COLOUR = "#8e44ad", "#d9822b"
INK, FAINT, RULE, MISS = "#222222", "#666666", "#e3e3e3", "#c1121f"
# Powers of ten.
LEAST, MOST = -2, 4


@dataclass(frozen=True)
class Series:
    colour: str
    side: Side


def all_series(results: Results) -> list[Series]:
    series = [
        *map(Series, itertools.cycle(OUR_COLOURS), results.ours.values()),
        *map(Series, itertools.cycle(RELEASED_COLOURS), results.released.values()),
        Series(ZEROCLAW_COLOUR, results.zeroclaw),
        Series(OPENCLAW_COLOUR, results.openclaw),
    ]
    return [it for it in series if it.side.samples]


def place(share: float) -> float:
    power = min(MOST, math.log10(max(share, 10**LEAST)))
    return LEFT + (RIGHT - LEFT) * (power - LEAST) / (MOST - LEAST)


def text(x: float, y: float, words: str, colour: str = INK, anchor: str = "start", size: int = 12) -> str:
    look = f'fill="{colour}" text-anchor="{anchor}" font-size="{size}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {look}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{colour}"/>'


def heading(series: list[Series]) -> list[str]:
    parts = [text(16, 26, "Each median over its target; further left is better", size=15)]
    x = 21
    for it in series:
        parts += [dot(x, 48, it.colour), text(x + 11, 52, it.side.name)]
        x += 24 + 7 * len(it.side.name)
    return parts


def axis(bottom: float) -> list[str]:
    parts = []
    for power in range(LEAST, MOST + 1):
        x, label = place(10**power), f"{10**power:,g}×" if power else "target"
        parts += [box(x, TOP, 1, bottom - TOP, RULE if power else INK), text(x, bottom + 16, label, FAINT, "middle")]
    return parts


def mark(row: Row, value: float, limit: float, y: float, colour: str) -> list[str]:
    x, label = place(value / limit), amount(value, row)
    # Away from the target's line, where there is room.
    is_left = LEFT + 80 < x < place(1)
    return [dot(x, y, colour), text(x + (-9 if is_left else 9), y + 4, label, INK, "end" if is_left else "start", 11)]


def band(results: Results, row: Row, limit: float, top: float) -> tuple[list[str], float]:
    """Gives its shapes, and where it ends."""
    values = [(it.colour, value) for it in all_series(results) if (value := it.side.median(row)) is not None]
    height = max(2, len(values)) * LINE + GAP
    middle = top + height / 2
    parts = [box(16, top, WIDTH - 32, 1, RULE), text(16, middle - 2, row.label)]
    parts.append(text(16, middle + 12, f"{number(limit)} {row.unit}", FAINT, size=11))
    if misses := results.misses(row):
        parts.append(text(90, middle + 12, f"miss: {', '.join(misses)}", MISS, size=11))
    for index, (colour, value) in enumerate(values):
        parts += mark(row, value, limit, top + GAP / 2 + LINE * (index + 0.5), colour)
    return parts, top + height


def render(results: Results) -> str:
    bands: list[str] = []
    bottom: float = TOP
    for row in TARGETS:
        if limit := row.most or results.share_of_zeroclaw(row):
            shapes, bottom = band(results, row, limit, bottom)
            bands += shapes
    parts = [box(0, 0, WIDTH, bottom + 30, "white"), *heading(all_series(results)), *axis(bottom), *bands]
    size = f'width="{WIDTH}" height="{bottom + 30}" viewBox="0 0 {WIDTH} {bottom + 30}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">', *parts, "</svg>\n"])
