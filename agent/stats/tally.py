"""A record of any length, boiled down to a few running sums."""

from collections.abc import Mapping
from math import expm1, log, log1p
from typing import TYPE_CHECKING, Any, NamedTuple

from agent.units import WAD

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_RUIN = -log(WAD)
"""The growth of a round that loses everything: down to the last unit of a share price, so that sums stay finite."""


class Tally(NamedTuple):
    """Returns are fractions; a round's growth is the logarithm of one plus its return."""

    rounds: int = 0
    first_return: float = 0.0
    offsets: float = 0.0
    offset_squares: float = 0.0
    """Sums of each return less the first. Sums of the returns themselves would find variance in a constant one."""
    loss_squares: float = 0.0
    growth: float = 0.0
    growth_squares: float = 0.0
    peak: float = 0.0
    """The highest growth so far. The opening balance is the first peak."""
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
    def mean_return(self) -> float:
        return self.first_return + self.offsets / max(self.rounds, 1)

    @property
    def deviation_squares(self) -> float:
        """The sum of the squares of the returns' distances from their mean."""
        return max(self.offset_squares - self.offsets**2 / max(self.rounds, 1), 0.0)

    @property
    def total_return(self) -> float:
        return expm1(self.growth)

    @property
    def drawdown(self) -> float:
        """How far it is below its peak now, from 0 to 1."""
        return abs(expm1(self.growth - self.peak))

    @property
    def max_drawdown(self) -> float:
        return abs(expm1(-self.deepest_fall))

    def extended(self, returns: "ArrayLike", turnover_bps: "ArrayLike", invested_bps: "ArrayLike") -> "Tally":
        """The tally after more rounds. How a history is split between calls changes no bit of the result."""
        import numpy as np  # Not at the top: commands that only read a tally should start quickly.

        values = np.asarray(returns, np.float64)
        turnovers, positions = np.asarray(turnover_bps, np.int64), np.asarray(invested_bps, np.int64)
        if not len(values) == len(turnovers) == len(positions):
            raise ValueError("each round needs a return, a turnover and an amount invested")
        if not len(values):
            return self
        first_return = self.first_return if self.rounds else float(values[0])
        offsets, losses = values - first_return, np.minimum(values, 0)
        steps = np.where(values > -1, 0, _RUIN)
        moved = (values > -1) & (values != 0)
        steps[moved] = list(map(log1p, values[moved].tolist()))  # numpy's own varies with the processor

        # Running totals, since numpy's `sum` adds in an order that depends on the length.
        terms = np.array([offsets, offsets * offsets, losses * losses, steps, steps * steps])
        terms[:, 0] += self.offsets, self.offset_squares, self.loss_squares, self.growth, self.growth_squares
        totals = terms.cumsum(axis=1)
        peaks = np.maximum.accumulate(np.maximum(totals[3], self.peak))

        signs = np.sign(values)
        others = np.flatnonzero(signs != signs[-1])
        streak = int(signs[-1]) * (len(signs) - 1 - int(others[-1]) if len(others) else len(signs))
        if not len(others) and streak * self.streak > 0:
            streak += self.streak
        offset_sum, offset_squares, loss_squares, growth, growth_squares = totals[:, -1].tolist()
        return Tally(
            rounds=self.rounds + len(values),
            first_return=first_return,
            offsets=offset_sum,
            offset_squares=offset_squares,
            loss_squares=loss_squares,
            growth=growth,
            growth_squares=growth_squares,
            peak=float(peaks[-1]),
            deepest_fall=max(self.deepest_fall, float((peaks - totals[3]).max())),
            worst_step=max(self.worst_step, -float(steps.min())),
            streak=streak,
            turnover_sum_bps=self.turnover_sum_bps + int(turnovers.sum()),
            invested_rounds=self.invested_rounds + int(np.count_nonzero(positions)),
            invested_sum_bps=self.invested_sum_bps + int(positions.sum()),
            most_invested_bps=max(self.most_invested_bps, int(positions.max())),
        )

    def to_json(self) -> dict[str, float]:
        return self._asdict()

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Tally":
        return cls(**fields)
