"""Five deterministic strategies that need no key.

Each scores an asset in units of that asset's own noise, so one set of thresholds serves any length of bar. To save
fees, a strategy enters at one score and leaves at a lower one, and may add to a position once but never trims it.
"""

from collections.abc import Callable
from functools import lru_cache
from math import sqrt
from typing import NamedTuple, cast

import numpy as np

from agent.brain.base import Profile, Situation
from agent.decision import MAX_LEGS, Leg, Proposal, Source
from agent.market.base import AssetHistory, AssetView
from agent.market.series import Floats
from agent.units import BPS, DAY

HOME = {"momentum": "mETH", "breakout": "fBTC", "volatility": "MNT", "steady": "USDY", "mean-reversion": "MI4"}

_View = AssetView | AssetHistory
_Number = float | Floats
"""The same code scores one round in live play, and a whole history at once in a backtest."""

_CASH = Proposal((), 0.0, "")
_CALM_DAILY_VOLATILITY = 0.025
_INCUMBENT_BONUS = 0.5
"""The score by which an asset must lead a held one to pass it in the ranking."""


class _Step(NamedTuple):
    """A conviction, and the size that risk gives it."""

    conviction: float
    size_bps: int


_SMALL, _MEDIUM, _LARGE = _Step(0.56, 4_000), _Step(0.67, 5_500), _Step(0.78, 7_000)
_HEAVY, _FULL = _Step(0.89, 8_500), _Step(1.0, BPS)


def _momentum(view: _View, noise: _Number) -> _Number:
    # The last quarter has half the noise of the whole context.
    return (0.75 * view.trend + 0.25 * 2 * view.move) / noise


def _breakout(view: _View, noise: _Number) -> _Number:
    return view.breakout / noise


def _volatility(view: _View, noise: _Number) -> _Number:
    # A sharp dip in a choppy market tends to swing back. One that is part of a slide counts for less.
    return (-2 * view.move + 0.75 * _at_most(view.trend - view.move, 0.0)) / noise


def _steady(view: _View, noise: _Number) -> _Number:
    if view.modelled:
        return 4.0 * (view.trend >= 0) - 2
    return _at_most(view.trend / noise, 1.0) + 2 * _at_most(1 - _daily_volatility(view) / _CALM_DAILY_VOLATILITY, 0.0)


def _steady_numbers(view: AssetView) -> str:
    if view.modelled:
        return f"is a modelled yield line, {view.trend:+.4%} over the context"
    return f"trend {view.trend:+.2%} with volatility of {_daily_volatility(view):.2%} a day"


def _mean_reversion(view: _View, noise: _Number) -> _Number:
    # Where the fee is larger than the asset's own noise, a stretch is worth that much less.
    return -view.stretch * _own_noise(view) / noise


def _daily_volatility(view: _View) -> _Number:
    return view.volatility * sqrt(DAY / view.bar_seconds)


def _own_noise(view: _View) -> _Number:
    """How far chance alone moves the price across the context."""
    return view.volatility * sqrt(view.context - 1)


def _at_most(number: _Number, cap: float) -> _Number:
    return min(number, cap) if isinstance(number, float) else np.minimum(number, cap)


def _at_least(number: _Number, floor: float) -> _Number:
    return max(number, floor) if isinstance(number, float) else np.maximum(number, floor)


class _Strategy(NamedTuple):
    score: Callable[[_View, _Number], _Number]
    leave: float
    enter: float
    add: float
    first: _Step
    added: _Step
    numbers: Callable[[AssetView], str]
    words: tuple[str, str, str, str]
    """What it says as it waits, enters, leaves and stays: indexed by `2 * held + wanted`."""


_STRATEGIES = {
    "momentum": _Strategy(
        _momentum, leave=-0.1, enter=0.6, add=1.4, first=_LARGE, added=_FULL,
        numbers=lambda view: f"trend {view.trend:+.2%}, lately {view.move:+.2%}",
        words=("no trend to follow", "joining the trend", "the trend has faded", "riding the trend"),
    ),
    "breakout": _Strategy(
        _breakout, leave=-0.7, enter=0.0, add=0.25, first=_MEDIUM, added=_HEAVY,
        numbers=lambda view: f"is {view.breakout:+.2%} from its earlier high",
        words=("waiting for a new high", "buying the breakout", "stopped out", "staying with the breakout"),
    ),
    "volatility": _Strategy(
        _volatility, leave=-0.6, enter=0.8, add=1.8, first=_SMALL, added=_MEDIUM,
        numbers=lambda view: f"swung {view.move:+.2%} with volatility of {view.volatility:.2%} a bar",
        words=("no swing worth buying", "buying the dip", "closing the swing", "waiting for the bounce"),
    ),
    "steady": _Strategy(
        _steady, leave=-0.6, enter=0.2, add=1.5, first=_SMALL, added=_FULL,
        numbers=_steady_numbers,
        words=("not steady enough", "steady enough to hold", "no longer steady", "sitting tight"),
    ),
    "mean-reversion": _Strategy(
        _mean_reversion, leave=0.0, enter=1.3, add=2.2, first=_MEDIUM, added=_LARGE,
        numbers=lambda view: f"is {view.stretch:+.1f} deviations from its mean",
        words=("not cheap enough", "buying below the mean", "back at the mean", "waiting for the mean"),
    ),
}  # fmt: skip


class RuleBrain:
    """Trades its home asset. With none, it ranks every traded asset and asks for the best four."""

    source = Source.RULE

    def __init__(self, strategy: str, *, explains: bool = True) -> None:
        """Writing a rationale takes longer than deciding, so a backtest, which shows none, does without."""
        self.label = f"rules:{strategy}"
        self._strategy, self._explains = _STRATEGIES[strategy], explains

    def decide(self, situation: Situation) -> Proposal:
        profile = situation.profile
        home, market = profile.home, situation.market
        if home is None or home not in market:
            return self._rank(situation, dict(situation.position))
        view, held_bps = market[home], dict(situation.position).get(home, 0)
        score, wanted = self._judge(view, held_bps > 0, profile)
        proposal = _proposal(self._step(score, held_bps), (home,)) if wanted else _CASH
        if not self._explains:
            return proposal
        return Proposal(proposal.legs, proposal.conviction, self._reason(home, view, held_bps > 0, wanted))

    def cues(self, home: AssetHistory, profile: Profile) -> list[int]:
        """For each round, how many thresholds its home asset passes. With its position, that settles what it asks."""
        strategy = self._strategy
        passed = np.searchsorted([strategy.leave, strategy.enter, strategy.add], self._score(home, profile))
        return cast("list[int]", passed.tolist())

    def _score(self, view: _View, profile: Profile) -> _Number:
        # A move smaller than the fee is never a signal, however quiet the market.
        return self._strategy.score(view, _at_least(_own_noise(view), (profile.fee_bps or 1) / BPS))

    def _judge(self, view: AssetView, held: bool, profile: Profile) -> tuple[float, bool]:
        score = float(self._score(view, profile))
        return score, score > (self._strategy.leave if held else self._strategy.enter)

    def _reason(self, asset: str, view: AssetView, held: bool, wanted: bool) -> str:
        return f"{asset} {self._strategy.numbers(view)}: {self._strategy.words[2 * held + wanted]}."

    def _step(self, score: float, held_bps: int) -> _Step:
        strategy = self._strategy
        return strategy.added if score > strategy.add or held_bps > strategy.first.size_bps else strategy.first

    def _rank(self, situation: Situation, held: dict[str, int]) -> Proposal:
        ranking = []
        for asset, view in situation.market.items():
            if not view.modelled:
                score, wanted = self._judge(view, asset in held, situation.profile)
                seniority = 1 + sum(size < held[asset] for size in held.values()) if asset in held else 0
                ranking.append((wanted, score + _INCUMBENT_BONUS * seniority, score, asset, view))
        if not ranking:
            return Proposal((), 0.0, "No traded asset has a price.")
        ranking.sort(reverse=True)
        chosen = [entry for entry in ranking[:MAX_LEGS] if entry[0]]
        proposal = _CASH
        if chosen:
            _, _, scores, assets, _ = zip(*chosen, strict=True)
            proposal = _proposal(self._step(max(scores), sum(held.values())), assets)
        if not self._explains:
            return proposal
        named = chosen or ranking[:1]
        reasons = " ".join(self._reason(asset, view, asset in held, wanted) for wanted, _, _, asset, view in named)
        return proposal._replace(rationale=reasons if chosen else f"Nothing to hold. The nearest: {reasons}")


@lru_cache(maxsize=4_096)
def _proposal(step: _Step, assets: tuple[str, ...]) -> Proposal:
    """Share a size by rank: 4 to 3 to 2 to 1 among four. The first takes what rounding leaves."""
    count = len(assets)
    sizes = [step.size_bps * 2 * (count - rank) // (count * (count + 1)) for rank in range(count)]
    sizes[0] += step.size_bps - sum(sizes)
    return Proposal(tuple(map(Leg, assets, sizes)), step.conviction, "")
