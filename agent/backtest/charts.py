"""The geometry of the report's charts. Places are percentages, so a chart fits any width."""

from collections.abc import Callable, Sequence
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from agent import drawing
from agent.market.series import Floats
from agent.stats import percent, signed_percent
from agent.units import DAY, Grid, iso

SPANS = 250
"""A long line keeps the lowest and highest point of each of this many spans, so no peak or crash is drawn away."""
_LOG_FROM_RATIO = 5
_LEAST_PRICE = 1e-6
_TIME_TICKS = 4


class Line(NamedTuple):
    name: str
    paint: str
    points: str
    last: str


class Chart(NamedTuple):
    lines: list[Line]
    y_ticks: list[tuple[float, str]]
    x_ticks: list[tuple[float, str]]
    note: str = ""


class Curve(NamedTuple):
    name: str
    paint: str
    boundaries: Floats
    values: Floats


def returns(curves: Sequence[Curve], grid: Grid) -> Chart:
    """From share prices. When they spread widely, equal heights stand for equal ratios."""
    low, high = min(curve.values.min() for curve in curves), max(curve.values.max() for curve in curves)
    if high < _LOG_FROM_RATIO * low:
        return _linear([curve._replace(values=curve.values - 1) for curve in curves], grid, signed_percent)
    logs = [curve._replace(values=np.log10(np.maximum(curve.values, _LEAST_PRICE))) for curve in curves]
    low, high = log10(max(low, _LEAST_PRICE)), log10(high)
    if high - low < 3:
        marks = [log10(digit) + power for power in range(floor(low), ceil(high)) for digit in (1, 2, 5)]
    else:
        marks = [mark for mark in drawing.ticks(low, high)[0] if mark == round(mark)]
    ticks = [(mark, f"\N{MULTIPLICATION SIGN}{10**mark:g}") for mark in marks if low <= mark <= high]
    lines = [
        Line(curve.name, curve.paint, _points(log, low, high), signed_percent(curve.values[-1] - 1))
        for curve, log in zip(curves, logs, strict=True)
    ]
    return Chart(lines, _placed(ticks, low, high), _times(curves[0], grid), "logarithmic scale")


def falls(curves: Sequence[Curve], grid: Grid) -> Chart:
    """How far each share price is below its peak."""
    below = [curve._replace(values=curve.values / np.maximum.accumulate(curve.values) - 1) for curve in curves]
    return _linear(below, grid, signed_percent)


def shares(curves: Sequence[Curve], grid: Grid) -> Chart:
    return _linear(curves, grid, percent)


def _linear(curves: Sequence[Curve], grid: Grid, wording: Callable[[float, int], str]) -> Chart:
    low, high = min(0, *(curve.values.min() for curve in curves)), max(0, *(curve.values.max() for curve in curves))
    high = max(high, low + 1e-4)  # Rounding dust must not fill the height.
    marks, places = drawing.ticks(low, high)
    lines = [Line(each.name, each.paint, _points(each, low, high), wording(each.values[-1], 2)) for each in curves]
    return Chart(lines, _placed([(mark, wording(mark, places)) for mark in marks], low, high), _times(curves[0], grid))


def _placed(ticks: list[tuple[float, str]], low: float, high: float) -> list[tuple[float, str]]:
    return [(round(100 * (high - value) / (high - low), 2), text) for value, text in ticks]


def _points(curve: Curve, low: float, high: float) -> str:
    _, _, boundaries, values = curve
    kept = {0, len(values) - 1}
    size = ceil(len(values) / SPANS)
    for start in range(0, len(values), size):
        span = values[start : start + size]
        kept |= {start + int(span.argmin()), start + int(span.argmax())}
    rows = sorted(kept)
    xs = 100 * (boundaries[rows] - boundaries[0]) / (boundaries[-1] - boundaries[0])
    ys = 100 * (high - values[rows]) / (high - low)
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in zip(xs, ys, strict=True))


def _times(curve: Curve, grid: Grid) -> list[tuple[float, str]]:
    start, end = grid.boundary(int(curve.boundaries[0])), grid.boundary(int(curve.boundaries[-1]))
    shown = slice(10) if end - start >= _TIME_TICKS * DAY else slice(5, 16)
    return [
        (100 * tick / (_TIME_TICKS - 1), iso(start + (end - start) * tick / (_TIME_TICKS - 1))[shown].replace("T", " "))
        for tick in range(_TIME_TICKS)
    ]
