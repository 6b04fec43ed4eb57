"""Seeded records of agents whose skill is known, for measuring the verdict on luck."""

from math import sqrt

import numpy as np

from agent.stats import Label, Tally, verdict
from agent.units import BPS, HOUR, YEAR

ROUND_SECONDS = 4 * HOUR
ROUNDS_A_YEAR = YEAR // ROUND_SECONDS
AGENTS = 20
VOLATILITY = 0.01
"""Of one round; about 47% a year."""


def _rare_crashes(rng, shape):
    """Gains 0.2% a round, and gives it all back in one round out of a hundred."""
    return np.where(rng.random(shape) < 0.01, -0.198, 0.002)


# Each draws returns that gain nothing on average. A return of exactly zero stands for a round in cash.
LUCK = {
    "normal": lambda rng, shape: rng.normal(0, VOLATILITY, shape),
    "wild swings": lambda rng, shape: np.expm1(rng.normal(0, 5 * VOLATILITY, shape)),
    "fat tails": lambda rng, shape: np.clip(rng.standard_t(3, shape) * VOLATILITY / sqrt(3), -0.9, 0.9),
    "rare crashes": _rare_crashes,
    "rare windfalls": lambda rng, shape: -_rare_crashes(rng, shape),
    "noise and rare crashes": lambda rng, shape: _rare_crashes(rng, shape) + rng.normal(0, VOLATILITY, shape),
    "sparse trading": lambda rng, shape: rng.normal(0, VOLATILITY, shape) * (rng.random(shape) < 0.1),
}


def skilled(rng, yearly_sharpe, shape):
    return rng.normal(yearly_sharpe * VOLATILITY / sqrt(ROUNDS_A_YEAR), VOLATILITY, shape)


def tally_of(returns, size_bps=BPS, before=Tally()):  # noqa: B008
    """The tally of an agent that holds `size_bps` in every round whose return is not zero."""
    returns = np.asarray(returns, dtype=float)
    return before.extended(returns.tolist(), [0] * len(returns), np.where(returns, size_bps, 0).tolist())


def is_named(returns, looks=1):
    """Whether one agent of a field is called skilled at any of `looks` evenly spaced moments."""
    tally = Tally()
    for part in np.array_split(returns, looks):
        tally = tally_of(part, before=tally)
        if verdict(tally, ROUND_SECONDS, AGENTS).label is Label.SKILLED:
            return True
    return False


def share_of_fields_fooled(luck, rounds, seed, looks=1, fields=1_000):
    """The share of fields without skill in which anyone is named."""
    rng = np.random.default_rng(seed)
    fooled = 0
    for _ in range(fields):
        field = LUCK[luck](rng, (AGENTS, rounds))
        # To save time, only those are judged who were ever a standard error ahead. No verdict asks for less.
        growth = np.log1p(field)
        ever_ahead = (growth.cumsum(axis=1) > np.sqrt((growth**2).cumsum(axis=1)))[:, rounds // looks - 1 :].any(axis=1)
        fooled += any(is_named(returns, looks) for returns in field[ever_ahead])
    return fooled / fields


def share_found(yearly_sharpe, rounds, seed, fields=1_000):
    """How often one skilled agent in a field is named at the end of its record."""
    rng = np.random.default_rng(seed)
    return sum(is_named(skilled(rng, yearly_sharpe, rounds)) for _ in range(fields)) / fields
