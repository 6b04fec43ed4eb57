"""Five deterministic strategies that need no key.

Each scores an asset in units of that asset's own noise, so one set of thresholds serves any length of bar. To save
fees, a strategy enters at one score and leaves at a lower one, and may add to a position once but never trims it.
"""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple

from agent.brain.base import Situation
from agent.decision import MAX_LEGS, Leg, Legs, Proposal, Source
from agent.market.base import AssetView
from agent.units import BPS, DAY

HOME = {"momentum": "mETH", "breakout": "fBTC", "volatility": "MNT", "steady": "USDY", "mean-reversion": "MI4"}

_CALM_DAILY_VOLATILITY = 0.025
_INCUMBENT_BONUS = 0.5
"""The score by which an asset must lead a held one to pass it in the ranking."""


class _Step(NamedTuple):
    """A conviction, and the size that risk gives it."""

    conviction: float
    size_bps: int


_SMALL, _MEDIUM, _LARGE = _Step(0.56, 4_000), _Step(0.67, 5_500), _Step(0.78, 7_000)
_HEAVY, _FULL = _Step(0.89, 8_500), _Step(1.0, BPS)

_Reading = tuple[float, str]
"""A score, and the numbers behind it in words."""


def _momentum(view: AssetView, noise: float) -> _Reading:
    # The last quarter has half the noise of the whole context.
    score = (0.75 * view.trend + 0.25 * 2 * view.move) / noise
    return score, f"trend {view.trend:+.2%}, lately {view.move:+.2%}"


def _breakout(view: AssetView, noise: float) -> _Reading:
    return view.breakout / noise, f"is {view.breakout:+.2%} from its earlier high"


def _volatility(view: AssetView, noise: float) -> _Reading:
    # A sharp dip in a choppy market tends to swing back. One that is part of a slide counts for less.
    score = (-2 * view.move + 0.75 * min(view.trend - view.move, 0.0)) / noise
    return score, f"swung {view.move:+.2%} with volatility of {view.volatility:.2%} a bar"


def _steady(view: AssetView, noise: float) -> _Reading:
    if view.modelled:
        return (2.0 if view.trend >= 0 else -2.0), f"is a modelled yield line, {view.trend:+.4%} over the context"
    daily = view.volatility * sqrt(DAY / view.bar_seconds)
    score = min(view.trend / noise, 1.0) + 2 * min(1 - daily / _CALM_DAILY_VOLATILITY, 0.0)
    return score, f"trend {view.trend:+.2%} with volatility of {daily:.2%} a day"


def _mean_reversion(view: AssetView, noise: float) -> _Reading:
    # Where the fee is larger than the asset's own noise, a stretch is worth that much less.
    return -view.stretch * _own_noise(view) / noise, f"is {view.stretch:+.1f} deviations from its mean"


def _own_noise(view: AssetView) -> float:
    """How far chance alone moves the price across the context."""
    return view.volatility * sqrt(len(view.closes) - 1)


class _Strategy(NamedTuple):
    read: Callable[[AssetView, float], _Reading]
    leave: float
    enter: float
    add: float
    first: _Step
    added: _Step
    words: tuple[str, str, str, str]
    """What it says as it waits, enters, leaves and stays: indexed by `2 * held + wanted`."""


_STRATEGIES = {
    "momentum": _Strategy(
        _momentum, -0.1, 0.6, 1.4, _LARGE, _FULL,
        ("no trend to follow", "joining the trend", "the trend has faded", "riding the trend"),
    ),
    "breakout": _Strategy(
        _breakout, -0.7, 0.0, 0.25, _MEDIUM, _HEAVY,
        ("waiting for a new high", "buying the breakout", "stopped out", "staying with the breakout"),
    ),
    "volatility": _Strategy(
        _volatility, -0.6, 0.8, 1.8, _SMALL, _MEDIUM,
        ("no swing worth buying", "buying the dip", "closing the swing", "waiting for the bounce"),
    ),
    "steady": _Strategy(
        _steady, -0.6, 0.2, 1.5, _SMALL, _FULL,
        ("not steady enough", "steady enough to hold", "no longer steady", "sitting tight"),
    ),
    "mean-reversion": _Strategy(
        _mean_reversion, 0.0, 1.3, 2.2, _MEDIUM, _LARGE,
        ("not cheap enough", "buying below the mean", "back at the mean", "waiting for the mean"),
    ),
}  # fmt: skip


class RuleBrain:
    """Trades its home asset. With none, it ranks every traded asset and asks for the best four."""

    source = Source.RULE

    def __init__(self, strategy: str) -> None:
        self.label = f"rules:{strategy}"
        self._strategy = _STRATEGIES[strategy]

    def decide(self, situation: Situation) -> Proposal:
        home, held = situation.profile.home, dict(situation.position)
        # A move smaller than the fee is never a signal, however quiet the market.
        least_noise = (situation.profile.fee_bps or 1) / BPS
        if home is None or home not in situation.market:
            return self._rank(situation, held, least_noise)
        score, wanted, reason = self._judge(home, situation.market[home], home in held, least_noise)
        if not wanted:
            return Proposal((), 0.0, reason)
        conviction, size_bps = self._step(score, held.get(home, 0))
        return Proposal((Leg(home, size_bps),), conviction, reason)

    def _judge(self, asset: str, view: AssetView, held: bool, least_noise: float) -> tuple[float, bool, str]:
        strategy = self._strategy
        score, numbers = strategy.read(view, max(_own_noise(view), least_noise))
        wanted = score > (strategy.leave if held else strategy.enter)
        return score, wanted, f"{asset} {numbers}: {strategy.words[2 * held + wanted]}."

    def _step(self, score: float, held_bps: int) -> _Step:
        strategy = self._strategy
        return strategy.added if score > strategy.add or held_bps > strategy.first.size_bps else strategy.first

    def _rank(self, situation: Situation, held: dict[str, int], least_noise: float) -> Proposal:
        ranking = []
        for asset, view in situation.market.items():
            if not view.modelled:
                score, wanted, reason = self._judge(asset, view, asset in held, least_noise)
                seniority = 1 + sum(size < held[asset] for size in held.values()) if asset in held else 0
                ranking.append((wanted, score + _INCUMBENT_BONUS * seniority, score, asset, reason))
        if not ranking:
            return Proposal((), 0.0, "No traded asset has a price.")
        ranking.sort(reverse=True)
        chosen = [entry for entry in ranking[:MAX_LEGS] if entry[0]]
        if not chosen:
            return Proposal((), 0.0, f"Nothing to hold. The nearest: {ranking[0][4]}")
        _, _, scores, assets, reasons = zip(*chosen, strict=True)
        conviction, size_bps = self._step(max(scores), sum(held.values()))
        return Proposal(_shared(size_bps, assets), conviction, " ".join(reasons))


def _shared(size_bps: int, assets: tuple[str, ...]) -> Legs:
    """Share a size by rank: 4 to 3 to 2 to 1 among four. The first takes what rounding leaves."""
    count = len(assets)
    sizes = [size_bps * 2 * (count - rank) // (count * (count + 1)) for rank in range(count)]
    sizes[0] += size_bps - sum(sizes)
    return tuple(map(Leg, assets, sizes))
