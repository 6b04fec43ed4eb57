"""One vault's record: its row of the board, and its share price at every boundary."""

from array import array
from operator import attrgetter

import numpy as np

from agent.battle.board import Row
from agent.ledger import Crossing
from agent.ledger.course import Course
from agent.market.series import Floats
from agent.stats import Tally
from agent.units import WAD

_FOLD_ROUNDS = 2_048
_SIZE = attrgetter("size_bps")


class Track:
    """Gathers boundaries, singly or in courses, and tallies them in batches."""

    def __init__(self, row: Row) -> None:
        self._row, self._tally = row, Tally()
        self._curve: list[Floats] = []
        self._share_prices: list[int] = []
        self._invested_bps, self._turnover_bps = array("h"), array("h")

    def add(self, crossing: Crossing) -> None:
        self._share_prices.append(crossing.share_price)
        self._invested_bps.append(sum(map(_SIZE, crossing.legs)))
        self._turnover_bps.append(crossing.turnover_bps)
        if crossing.closed and crossing.closed.score is not None:
            self._row["scored_rounds"] += 1
            self._row["score_sum"] += crossing.closed.score
        if len(self._share_prices) > _FOLD_ROUNDS:
            self._fold()

    def extend(self, course: Course) -> None:
        self._share_prices += course.share_prices
        self._invested_bps.extend(course.invested_bps)
        self._turnover_bps.extend(course.turnover_bps)
        self._row["scored_rounds"] += len(course.scores)
        self._row["score_sum"] += sum(course.scores)
        if len(self._share_prices) > _FOLD_ROUNDS:
            self._fold()

    def row(self, shares: int, paid_in_usd: int) -> Row:
        """Its row now, given the vault's shares and all that was deposited less all that was paid out."""
        self._fold()
        share_price = self._share_prices[-1]
        totals = {"share_price": share_price, "shares": shares, "pnl_usd": shares * share_price // WAD - paid_in_usd}
        return self._row | totals | {"rounds": self._tally.rounds, "tally": self._tally.to_json()}

    def curve(self) -> Floats:
        """Its share price at each boundary, from the first."""
        self._fold()
        return np.concatenate(self._curve)

    def _fold(self) -> None:
        curve = np.fromiter(self._share_prices, np.float64, len(self._share_prices)) / WAD
        self._curve.append(curve[1:] if self._curve else curve)
        returns = np.divide(np.diff(curve), curve[:-1], out=np.zeros(len(curve) - 1), where=curve[:-1] > 0)
        self._tally = self._tally.extended(returns, self._turnover_bps[:-1], self._invested_bps[:-1])
        for column in (self._share_prices, self._invested_bps, self._turnover_bps):
            del column[:-1]  # The newest boundary opens the next round.
