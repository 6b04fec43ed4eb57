"""A record of any length, boiled down to a few running sums."""

from collections.abc import Mapping, Sequence
from math import expm1, log, log1p
from typing import Any, NamedTuple

from agent.units import WAD

_RUIN = -log(WAD)
"""The growth of a round that loses everything: down to the last unit of a share price, so that sums stay finite."""


class Tally(NamedTuple):
    """Returns are fractions; a round's growth is the logarithm of one plus its return."""

    rounds: int = 0
    mean_return: float = 0.0
    deviation_squares: float = 0.0
    loss_squares: float = 0.0
    growth: float = 0.0
    growth_squares: float = 0.0
    fall: float = 0.0
    """Growth lost since the peak. The opening balance is the first peak."""
    deepest_fall: float = 0.0
    worst_step: float = 0.0
    """The most growth lost in one round."""
    streak: int = 0
    """+n after n gains in a row, -n after n losses. A flat round ends either."""
    turnover_sum_bps: int = 0
    invested_rounds: int = 0
    invested_sum_bps: int = 0
    most_invested_bps: int = 0

    @property
    def total_return(self) -> float:
        return expm1(self.growth)

    @property
    def drawdown(self) -> float:
        """How far it is below its peak now, from 0 to 1."""
        return abs(expm1(-self.fall))

    @property
    def max_drawdown(self) -> float:
        return abs(expm1(-self.deepest_fall))

    def extended(self, returns: Sequence[float], turnover_bps: Sequence[int], invested_bps: Sequence[int]) -> "Tally":
        """The tally after more rounds. How a history is split between calls changes no bit of the result."""
        if not len(returns) == len(turnover_bps) == len(invested_bps):
            raise ValueError("each round needs a return, a turnover and an amount invested")
        rounds, mean, deviation_squares = self.rounds, self.mean_return, self.deviation_squares
        loss_squares, growth, growth_squares = self.loss_squares, self.growth, self.growth_squares
        fall, deepest_fall, worst_step, streak = self.fall, self.deepest_fall, self.worst_step, self.streak
        for value in map(float, returns):
            # Welford's update: a plain sum of squares would find variance in a constant return.
            rounds += 1
            surprise = value - mean
            mean += surprise / rounds
            deviation_squares += surprise * (value - mean)

            step = log1p(value) if value > -1 else _RUIN
            growth += step
            growth_squares += step * step
            fall = fall - step if fall > step else 0.0
            if value < 0:
                loss_squares += value * value
                deepest_fall = fall if fall > deepest_fall else deepest_fall
                worst_step = -step if -step > worst_step else worst_step
                streak = streak - 1 if streak < 0 else -1
            elif value > 0:
                streak = streak + 1 if streak > 0 else 1
            else:
                streak = 0
        positions = [int(size_bps) for size_bps in invested_bps if size_bps]
        return Tally(
            rounds=rounds,
            mean_return=mean,
            deviation_squares=deviation_squares,
            loss_squares=loss_squares,
            growth=growth,
            growth_squares=growth_squares,
            fall=fall,
            deepest_fall=deepest_fall,
            worst_step=worst_step,
            streak=streak,
            turnover_sum_bps=self.turnover_sum_bps + sum(map(int, turnover_bps)),
            invested_rounds=self.invested_rounds + len(positions),
            invested_sum_bps=self.invested_sum_bps + sum(positions),
            most_invested_bps=max([self.most_invested_bps, *positions]),
        )

    def to_json(self) -> dict[str, float]:
        return self._asdict()

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Tally":
        return cls(**fields)
