"""Builders of what a brain is given."""

import random
import statistics
from itertools import pairwise

from agent.brain.base import Profile, Situation
from agent.market.base import AssetView
from agent.units import HOUR, Mode

ASSETS = ("mETH", "fBTC", "MNT", "MI4", "USDY")


def view(closes, bar_seconds=HOUR, modelled=False):
    closes = tuple(closes)
    spread = statistics.pstdev(closes)
    return AssetView(
        closes=closes,
        known_at=1_735_689_600,
        bar_seconds=bar_seconds,
        price=closes[-1],
        trend=closes[-1] / closes[0] - 1,
        move=closes[-1] / closes[-1 - len(closes) // 4] - 1,
        volatility=statistics.pstdev(after / before - 1 for before, after in pairwise(closes)),
        stretch=(closes[-1] - statistics.fmean(closes)) / spread if spread else 0.0,
        breakout=closes[-1] / max(closes[:-1]) - 1,
        modelled=modelled,
    )


def walk(seed, bars=24, volatility=0.005, drift=0.0, start=3_141.59):
    draw, closes = random.Random(seed), [start]
    while len(closes) < bars:
        closes.append(closes[-1] * (1 + draw.gauss(drift, volatility)))
    return closes


YIELD_LINE = view((1.000005**hour for hour in range(24)), modelled=True)
_MARKET = {asset: view(walk(asset)) for asset in ASSETS[:-1]} | {"USDY": YIELD_LINE}
_PROFILE = Profile("Alpha", "", "momentum", "mETH", Mode.REPLAY, 4 * HOUR, 10, 10_000, 2_000)


def situation(**changes):
    """Takes any field of `Situation` or of `Profile`."""
    profile = _PROFILE._replace(**{name: changes.pop(name) for name in Profile._fields if name in changes})
    return Situation(profile, 7, _MARKET, (), 4, 1_735_689_600, 30.0)._replace(**changes)
