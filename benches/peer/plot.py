"""The results as SVG: each figure over its target, on one logarithmic axis."""

import math
from dataclasses import dataclass
from html import escape

from .figures import TARGETS, Results, Row, Side, number

WIDTH, LEFT, RIGHT, TOP = 900, 270, 790, 72
LINE, GAP = 15, 14
OUR_COLOURS = ["#1f6fb2", "#7db4de", "#2a9d8f"]
PEER_COLOUR, INK, FAINT, RULE, MISS = "#d9822b", "#222222", "#666666", "#e3e3e3", "#c1121f"
# Powers of ten.
LEAST, MOST = -2, 4


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    side: Side


def all_series(results: Results) -> list[Series]:
    ours = [
        Series(f"Souveraine at {size:g}x", OUR_COLOURS[index % len(OUR_COLOURS)], side)
        for index, (size, side) in enumerate(results.ours.items())
    ]
    return [*ours, Series(results.peer_name, PEER_COLOUR, results.peer)] if results.peer.samples else ours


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
    for index, it in enumerate(series):
        parts += [dot(21 + index * 170, 48, it.colour), text(32 + index * 170, 52, it.name)]
    return parts


def axis(bottom: float) -> list[str]:
    parts = []
    for power in range(LEAST, MOST + 1):
        x, label = place(10**power), f"{10**power:,g}×" if power else "target"
        parts += [box(x, TOP, 1, bottom - TOP, RULE if power else INK), text(x, bottom + 16, label, FAINT, "middle")]
    return parts


def mark(row: Row, value: float, y: float, colour: str) -> list[str]:
    assert row.most
    x, label = place(value / row.most), f"{number(value)} {row.unit}"
    # Away from the target's line, where there is room.
    is_left = LEFT + 80 < x < place(1)
    return [dot(x, y, colour), text(x + (-9 if is_left else 9), y + 4, label, INK, "end" if is_left else "start", 11)]


def band(results: Results, row: Row, series: list[Series], top: float, height: float) -> list[str]:
    middle = top + height / 2
    parts = [box(16, top, WIDTH - 32, 1, RULE), text(16, middle - 2, row.label)]
    parts.append(text(16, middle + 12, f"{row.most:g} {row.unit}", FAINT, size=11))
    if misses := results.misses(row):
        parts.append(text(90, middle + 12, f"miss: {', '.join(misses)}", MISS, size=11))
    for index, it in enumerate(series):
        if (value := it.side.median(row)) is not None:
            parts += mark(row, value, top + GAP / 2 + LINE * (index + 0.5), it.colour)
    return parts


def render(results: Results) -> str:
    series = all_series(results)
    height = max(2, len(series)) * LINE + GAP
    bottom = TOP + height * len(TARGETS)
    parts = [box(0, 0, WIDTH, bottom + 30, "white"), *heading(series), *axis(bottom)]
    for index, row in enumerate(TARGETS):
        parts += band(results, row, series, TOP + index * height, height)
    size = f'width="{WIDTH}" height="{bottom + 30}" viewBox="0 0 {WIDTH} {bottom + 30}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">', *parts, "</svg>\n"])
