"""Fixed-point scales and time. Money is an integer everywhere; times are Unix seconds."""

import re
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

BPS = 10_000
WAD = 10**18
"""One test dollar, one share, a share price of 1, a return of 100%."""
PRICE_SCALE = 10**12
"""A price of one dollar, as the Market stores it."""
MAX_PRICE = 2**80 - 1
MINUTE, HOUR, DAY = 60, 3_600, 86_400
YEAR = 365 * DAY

_SECONDS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)")


class Mode(StrEnum):
    """Where a battle's prices come from. Records of different modes are never mixed."""

    SIMULATED = "simulated"
    REPLAY = "replay"
    LIVE = "live"


class Grid(NamedTuple):
    """The fixed grid of rounds: round `r` runs from `boundary(r)` to `boundary(r + 1)`."""

    genesis: int
    round_seconds: int

    def boundary(self, round_: int) -> int:
        return self.genesis + round_ * self.round_seconds

    def round_at(self, time: float) -> int:
        """The round in progress at `time`; 0 until round 1 starts."""
        return max(0, int(time - self.genesis) // self.round_seconds)


def parse_duration(text: str) -> int:
    """Seconds in a duration such as `4h`, `90 minutes` or `1.5d`."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None:
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 15m, 4h or 2d")
    return round(float(match[1]) * _SECONDS[match[2][0]])


def format_duration(seconds: int) -> str:
    """The shortest exact spelling that `parse_duration` reads back."""
    unit = next(unit for unit, size in _SECONDS.items() if seconds % size == 0)
    return f"{seconds // _SECONDS[unit]}{unit}"


def iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def to_bps(wad: int) -> float:
    """A WAD fraction in basis points, for display."""
    return wad * BPS / WAD
