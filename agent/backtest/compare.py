"""Whether two versions of an agent differ by more than luck. `docs/backtests.md` gives the reasoning."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from agent.backtest.result import Result
from agent.backtest.setup import Setup
from agent.errors import MettleError
from agent.market.series import Floats
from agent.stats import Tally, signed_percent, verdict
from agent.stats.luck import MIN_POSITIONS
from agent.units import WAD

_ROUNDING = 1e-12


class Finding(StrEnum):
    SAME = "no difference"
    TOO_EARLY = "too early to say"
    LUCK = "could be luck"
    A_BETTER = "A is better"
    B_BETTER = "B is better"


class Difference(NamedTuple):
    a: str
    b: str
    a_return_bps: float
    b_return_bps: float
    differing_rounds: int
    lead: float
    """B's final share price over A's, less 1."""
    low: float | None
    high: float | None
    """With `low`, the lead once luck is allowed for."""
    finding: Finding

    @property
    def name(self) -> str:
        return self.a if self.a == self.b else f"{self.a} / {self.b}"

    @property
    def sentence(self) -> str:
        if self.finding is Finding.SAME:
            return "The two versions earned the same in every round."
        if self.low is None:
            return f"A verdict needs {MIN_POSITIONS} rounds in which they differ, and has {self.differing_rounds}."
        return (
            f"Allowing for luck, B's {signed_percent(self.lead, 1)} against A stands for anything from "
            f"{signed_percent(self.low, 1)} to {signed_percent(self.high, 1)}: "
            f"luck {'could' if self.finding is Finding.LUCK else 'does not'} explain the difference."
        )


def match(a: Setup, b: Setup) -> list[tuple[str, str]]:
    """The agents to compare: those of one name, and the two that are left if each side has just one."""
    if (a.market.fingerprint, a.rounds) != (b.market.fingerprint, b.rounds):
        raise MettleError(
            "the two files do not play the same prices; give them the same round, duration, seed and [market]"
        )
    names_a, names_b = ([agent.name for agent in setup.plan.settings.agents] for setup in (a, b))
    pairs = [(name, name) for name in names_a if name in names_b]
    only_a, only_b = set(names_a) - set(names_b), set(names_b) - set(names_a)
    if len(only_a) == len(only_b) == 1:
        pairs.append((only_a.pop(), only_b.pop()))
    if not pairs:
        raise MettleError("the two files have no agent in common; give the versions to compare the same name")
    return pairs


def compare(a: Result, b: Result, pairs: list[tuple[str, str]]) -> list[Difference]:
    gaps = [_growth(b.curves[name_b]) - _growth(a.curves[name_a]) for name_a, name_b in pairs]
    gaps = [gap[np.abs(gap) > _ROUNDING] for gap in gaps]
    trials = sum(len(gap) > 0 for gap in gaps)
    bps_a, bps_b = ({agent.name: agent.return_bps for agent in result.agents} for result in (a, b))
    return [
        Difference(name_a, name_b, bps_a[name_a], bps_b[name_b], len(gap), *weigh(gap, a.grid.round_seconds, trials))
        for (name_a, name_b), gap in zip(pairs, gaps, strict=True)
    ]


def weigh(gaps: Floats, round_seconds: int, trials: int) -> tuple[float, float | None, float | None, Finding]:
    """B's lead, its interval and the finding, from B's growth less A's in each round where the two differ."""

    def least_lead(growth: Floats) -> float | None:
        # A nominal position of 1 bp: a difference has no size of its own for an unseen crash to strike.
        tally = Tally().extended(np.expm1(growth), [0] * len(growth), [1] * len(growth))
        return verdict(tally, round_seconds, 2 * trials).low

    lead, low, reverse_low = float(np.expm1(gaps.sum())), least_lead(gaps), least_lead(-gaps)
    if low is None or reverse_low is None:
        return lead, None, None, Finding.TOO_EARLY if len(gaps) else Finding.SAME
    finding = Finding.B_BETTER if low > 0 else Finding.A_BETTER if reverse_low > 0 else Finding.LUCK
    return lead, low, 1 / max(1 + reverse_low, 1 / WAD) - 1, finding


def _growth(curve: Floats) -> Floats:
    return np.diff(np.log(np.maximum(curve, 1 / WAD)))
