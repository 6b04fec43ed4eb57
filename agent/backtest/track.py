"""One player's record: its row of the board, and its share price at every boundary."""

from operator import mul, sub

import numpy as np

from agent.battle.board import Row
from agent.ledger import Crossing
from agent.market.series import Floats
from agent.stats import Tally
from agent.units import WAD

FOLD_ROUNDS = 256
"""How many crossings a track should gather between folds."""


class Track:
    """Append each boundary's crossing to `crossings`. `fold` does what `board.advance` does, for many at once."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.crossings: list[Crossing] = []
        """Those since the last fold, and the one before them."""
        self._curve: list[Floats] = []

    def fold(self) -> None:
        row, crossings = self.row, self.crossings
        if len(crossings) < 2:
            return
        share_prices, supplies, legs, closed, _, _, _, turnover_bps, _ = zip(*crossings, strict=True)
        del crossings[:-1]
        curve = np.array(share_prices, np.float64) / WAD
        returns = np.divide(np.diff(curve), curve[:-1], out=np.zeros(len(curve) - 1), where=curve[:-1] > 0)
        sizes = {position: sum(leg.size_bps for leg in position) for position in set(legs)}
        invested_bps = [sizes[position] for position in legs[:-1]]
        tally = Tally.from_json(row["tally"]).extended(returns.tolist(), turnover_bps[:-1], invested_bps)
        scores = [epoch.score for epoch in closed[1:] if epoch and epoch.score is not None]
        row.update(share_price=share_prices[-1], shares=supplies[-1], tally=tally.to_json())
        row.update(rounds=tally.rounds, settled_round=tally.rounds)
        row["pnl_usd"] += sum(map(mul, supplies, map(sub, share_prices[1:], share_prices))) // WAD
        row["scored_rounds"] += len(scores)
        row["score_sum"] += sum(scores)
        self._curve.append(curve[1:] if self._curve else curve)

    def curve(self) -> Floats:
        """Its share price at each boundary folded so far, from the first."""
        return np.concatenate(self._curve)
