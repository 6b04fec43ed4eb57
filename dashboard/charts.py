"""The geometry of a chart, which `templates/chart.html` draws. Places are percentages, so it fits any width."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from agent import drawing
from dashboard.arena import Player

_LABEL_HEIGHT = 7.2
MAX_LABELS = int(100 / _LABEL_HEIGHT)

Wording = Callable[[float, int], str]
"""Writes a value with so many decimal places."""


class Series(NamedTuple):
    name: str
    paint: str
    values: Mapping[int, float]
    """By round."""
    avatar: str = ""
    labelled: bool = True

    @classmethod
    def of(cls, player: Player, values: Mapping[int, float], labelled: bool = True) -> "Series":
        return cls(player.name, player.paint, values, player.avatar, labelled)


class Trace(NamedTuple):
    series: Series
    line: str
    area: str
    end_y: float
    label_y: float
    readings: list[str]
    """Its value at each of the chart's rounds, for the pointer."""


class Chart(NamedTuple):
    rounds: Sequence[int]
    traces: list[Trace]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    base_y: float
    stride: int
    """How many rounds lie between two points."""


class _Frame(NamedTuple):
    rounds: Sequence[int]
    low: float
    high: float

    def x(self, round_: float) -> float:
        return 100 * (round_ - self.rounds[0]) / (self.rounds[-1] - self.rounds[0])

    def y(self, value: float) -> float:
        return 100 * (self.high - value) / (self.high - self.low)

    def points(self, values: Mapping[int, float]) -> list[str]:
        return [f"{self.x(round_):.2f},{self.y(value):.2f}" for round_, value in values.items()]


def lines(
    series: Sequence[Series],
    rounds: Sequence[int],
    wording: Wording,
    places: int = 2,
    base: float = 0.0,
    filled: bool = False,
) -> Chart | None:
    """Fractions over rounds, on an axis that takes in `base`. None until there are two rounds to join."""
    series = [each for each in series if each.values]
    if len(rounds) < 2 or not series:
        return None
    values = [base, *(value for each in series for value in each.values.values())]
    frame, y_ticks = _axis(rounds, min(values), max(values), wording)
    traces = []
    for each in series:
        line, end_y = frame.points(each.values), frame.y(each.values[max(each.values)])
        floor_ = frame.points({max(each.values): base, min(each.values): base})
        traces.append(
            _trace(each, _readings(each, rounds, wording, places), line, line + floor_ if filled else [], end_y)
        )
    return _chart(frame, traces, y_ticks, base)


def stack(series: Sequence[Series], rounds: Sequence[int], wording: Wording) -> Chart | None:
    """Shares of a whole, the first at the bottom. Each series has a value in every round."""
    if len(rounds) < 2:
        return None
    frame, y_ticks = _axis(rounds, 0, 1, wording)
    traces, below = [], dict.fromkeys(rounds, 0.0)
    for each in series:
        above = {round_: below[round_] + each.values[round_] for round_ in rounds}
        middle_y = frame.y((above[rounds[-1]] + below[rounds[-1]]) / 2)
        area = frame.points(above) + frame.points(below)[::-1]
        traces.append(_trace(each, _readings(each, rounds, wording, 1), [], area, middle_y))
        below = above
    return _chart(frame, traces, y_ticks, 0)


def _readings(series: Series, rounds: Sequence[int], wording: Wording, places: int) -> list[str]:
    shown = rounds if series.labelled else ()
    return [wording(series.values[round_], places) if round_ in series.values else "" for round_ in shown]


def _trace(series: Series, readings: list[str], line: list[str], area: list[str], y: float) -> Trace:
    return Trace(series, " ".join(line), " ".join(area), y, y, readings)


def _chart(frame: _Frame, traces: list[Trace], y_ticks: list[tuple[float, str]], base: float) -> Chart:
    rounds = frame.rounds
    step = max(round(drawing.round_step(rounds[-1] - rounds[0], 6 if rounds[-1] < 1_000 else 3)), 1)
    ticks = range(ceil(rounds[0] / step) * step, rounds[-1] + 1, step)
    x_ticks = [(frame.x(round_), f"{round_:,}") for round_ in ticks]
    return Chart(rounds, _spread(traces), x_ticks, y_ticks, frame.y(base), rounds[1] - rounds[0])


def _axis(rounds: Sequence[int], low: float, high: float, wording: Wording) -> tuple[_Frame, list[tuple[float, str]]]:
    if high - low < 1e-4:  # a flat line, or nearly: rounding dust must not fill the height
        low, high = low - 1e-4, high + 1e-4
    frame, (values, places) = _Frame(rounds, low, high), drawing.ticks(low, high)
    return frame, [(frame.y(value), wording(value, places)) for value in values]


def _spread(traces: list[Trace]) -> list[Trace]:
    """Move labels apart until none overlap, as little as may be. Those with a label come last, to be drawn on top."""
    labelled = sorted((trace for trace in traces if trace.series.labelled), key=lambda trace: trace.end_y)
    # Pushing them all down clears them, and so does pushing them all up; halfway between is clear and centred.
    ends = [trace.end_y for trace in labelled]
    down = accumulate(ends, lambda above, y: max(y, above + _LABEL_HEIGHT))
    up = list(accumulate(reversed(ends), lambda below, y: min(y, below - _LABEL_HEIGHT)))[::-1]
    spread = []
    for place, (trace, low, high) in enumerate(zip(labelled, down, up, strict=True)):
        room_above, room_below = place * _LABEL_HEIGHT, (len(labelled) - 1 - place) * _LABEL_HEIGHT
        spread.append(trace._replace(label_y=min(max((low + high) / 2, room_above), 100 - room_below)))
    return [trace for trace in traces if not trace.series.labelled] + spread[::-1]
