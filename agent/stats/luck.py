"""Tells luck from skill. `docs/statistics.md` gives the reasoning and what it does not test."""

from enum import StrEnum
from math import expm1, hypot, log, sqrt
from typing import NamedTuple

from agent.ledger.evidence import floor_squared
from agent.stats.tally import Tally
from agent.stats.wording import signed_percent
from agent.units import BPS, DAY, WAD

FALSE_ALARMS = 0.05
"""The chance that anyone in a field without skill is ever called skilled."""
MIN_POSITIONS = 30
MIN_DAYS = 90
"""A shorter record can prove skill, but finding none in it means little."""
CRASH = 0.2
"""The share of a position that may be lost at a stroke, although the record has yet to show it."""

_MIXTURE_ROUNDS = 100
"""Makes the interval tightest from a few hundred to some tens of thousands of rounds."""
_WORST_ROUND_WEIGHT = 1.5
"""Set by simulation, so that bets which crash by as much as `CRASH` stay within `FALSE_ALARMS`."""
_MAX_GROWTH = 700  # the exponential of much more overflows


class Label(StrEnum):
    SKILLED = "skilled"
    LOSING = "losing"
    NO_EVIDENCE = "no evidence of skill"
    TOO_EARLY = "too early to say"
    BASELINE = "baseline"


class Verdict(NamedTuple):
    label: Label
    sentence: str
    low: float | None = None
    high: float | None = None
    """With `low`, the return over the whole record once luck is allowed for. None when there is too little of it."""


def verdict(tally: Tally, round_seconds: int, trials: int) -> Verdict:
    """Judge a record that is one of `trials` agents and versions. It may be asked again after every round."""
    if tally.invested_rounds < MIN_POSITIONS:
        return Verdict(
            Label.TOO_EARLY,
            f"A verdict needs {MIN_POSITIONS} rounds with a position, and it has {tally.invested_rounds}.",
        )
    low, high = _interval(tally, round_seconds, FALSE_ALARMS / max(trials, 1))
    if low > 0:
        label, meaning = Label.SKILLED, "luck does not explain the gain"
    elif high < 0:
        label, meaning = Label.LOSING, "bad luck does not explain the loss"
    elif tally.rounds * round_seconds < MIN_DAYS * DAY:
        label, meaning = Label.TOO_EARLY, "the record is too short to tell"
    else:
        label, meaning = Label.NO_EVIDENCE, "chance could explain it"
    allowance = f"luck and {trials:,} agents and versions tried" if trials > 1 else "luck"
    sentence = (
        f"Allowing for {allowance}, its {signed_percent(tally.total_return, 1)} stands for anything from "
        f"{signed_percent(low, 1)} to {signed_percent(high, 1)}: {meaning}."
    )
    return Verdict(label, sentence, low, high)


def _interval(tally: Tally, round_seconds: int, error: float) -> tuple[float, float]:
    """A normal-mixture confidence sequence for growth that errs with chance `error` a side, widened for crashes."""
    rounds = tally.invested_rounds
    # Squares about zero, so that one windfall is at most one standard error; floored as the index rule floors them,
    # so that dust and a yield line prove nothing.
    variance = max(tally.growth_squares, rounds * floor_squared(round_seconds) / WAD)
    span = 1 + rounds / _MIXTURE_ROUNDS
    standard_errors = sqrt((1 + _MIXTURE_ROUNDS / rounds) * log(span / (2 * error) ** 2))
    noise = standard_errors * sqrt(variance)
    # A fair bet that pays steadily until it crashes gains k crashes' worth before the first with chance exp(-k).
    # Half of the error goes to a record that has met no crash, and half to one that has met too few.
    overdue = log(2 / error)
    if_none_met = overdue * CRASH * tally.most_invested_bps / BPS
    if_few_met = hypot(noise, overdue * _WORST_ROUND_WEIGHT * tally.worst_step)
    return expm1(tally.growth - max(if_none_met, if_few_met)), expm1(min(tally.growth + noise, _MAX_GROWTH))
