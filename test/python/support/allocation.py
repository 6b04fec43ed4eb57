"""The index rule beside two plain ones, on fields of agents whose skill is known."""

from typing import NamedTuple

import numpy as np

from agent.backtest.arena import PaperArena
from agent.decision import Leg
from agent.ledger import Boundary, Rails
from agent.ledger.index import judge
from agent.settings.arena import ArenaSettings
from agent.units import BPS, PRICE_SCALE, WAD, Grid
from support.fields import ROUND_SECONDS, ROUNDS_A_YEAR, skilled

ONE_AMONG_LOSERS = (3, *[-1] * 9)
"""Yearly Sharpe ratios."""


def by_average_score(evidence, round_, gates, share_price):
    """The index scales weights that add up to more than 1, so each vault gets its part of the sum of the averages."""
    return (WAD * evidence.score_sum // evidence.decided if evidence.decided else 0), ""


def equally(evidence, round_, gates, share_price):
    return WAD, ""


RULES = {"our rule": judge, "by average score": by_average_score, "equal weight": equally}


class Year(NamedTuple):
    index_return: float
    with_losers: float
    with_others: float
    """The mean share of the index, over the second half, in agents whose Sharpe ratio is negative, and is not."""


def play_year(sharpes, seed, rule=judge):
    """Each agent holds an asset of its own, free of fees, so its returns are the ones drawn for it."""
    rng = np.random.default_rng(seed)
    names = [f"agent {place}" for place in range(len(sharpes))]
    returns = np.array([skilled(rng, sharpe, ROUNDS_A_YEAR + 1) for sharpe in sharpes])
    marks = (np.cumprod(1 + returns, axis=1) * PRICE_SCALE).astype(np.int64).T.tolist()
    arena = PaperArena(dict.fromkeys(names, Rails()), Grid(0, ROUND_SECONDS), ArenaSettings(fee_bps=0), rule)
    sealed, shares = {name: (Leg(name, BPS),) for name in names}, []
    for mark in marks:
        arena.rebalance()
        arena.cross(dict(zip(names, mark, strict=True)), Boundary.MARKED, sealed)
        if arena.boundary > ROUNDS_A_YEAR // 2:
            held = arena.held()
            shares.append([held.get(name, 0.0) for name in names])
    means, losing = np.mean(shares, axis=0), np.array(sharpes) < 0
    return Year(arena.index_price() / WAD - 1, float(means[losing].sum()), float(means[~losing].sum()))
