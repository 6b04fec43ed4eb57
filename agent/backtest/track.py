"""One player's record: its row of the board, and its share price at every boundary."""

from operator import mul, sub

import numpy as np

from agent.battle.board import Row
from agent.decision import Legs
from agent.ledger import Crossing, Vault
from agent.market.series import Floats
from agent.stats import Tally
from agent.units import WAD

FOLD_ROUNDS = 256
"""How many crossings a track should gather between folds."""


class Track:
    """`add` each of the vault's crossings. `fold` then does what `board.advance` does, for many at once."""

    def __init__(self, row: Row, vault: Vault) -> None:
        self.row, self._vault = row, vault
        self.newest = Crossing()
        self._curve: list[Floats] = []
        # Columns, since thousands of waiting tuples would keep the garbage collector busy.
        self._share_prices: list[int] = []
        self._supplies: list[int] = []
        self._legs: list[Legs] = []
        self._turnover_bps: list[int] = []

    def add(self, crossing: Crossing) -> None:
        self.newest = crossing
        self._share_prices.append(crossing.share_price)
        self._supplies.append(crossing.supply)
        self._legs.append(crossing.legs)
        self._turnover_bps.append(crossing.turnover_bps)

    def fold(self) -> None:
        row, share_prices, evidence = self.row, self._share_prices, self._vault.evidence
        if len(share_prices) < 2:
            return
        curve = np.array(share_prices, np.float64) / WAD
        self._curve.append(curve[1:] if self._curve else curve)
        returns = np.divide(np.diff(curve), curve[:-1], out=np.zeros(len(curve) - 1), where=curve[:-1] > 0)
        sizes = {legs: sum(leg.size_bps for leg in legs) for legs in set(self._legs)}
        invested_bps = [sizes[legs] for legs in self._legs[:-1]]
        tally = Tally.from_json(row["tally"]).extended(returns.tolist(), self._turnover_bps[:-1], invested_bps)
        row.update(share_price=self.newest.share_price, shares=self.newest.supply, tally=tally.to_json())
        row.update(rounds=tally.rounds, scored_rounds=evidence.decided, score_sum=evidence.score_sum)
        row["pnl_usd"] += sum(map(mul, self._supplies, map(sub, share_prices[1:], share_prices))) // WAD
        for column in (share_prices, self._supplies, self._legs, self._turnover_bps):
            del column[:-1]  # The newest crossing opens the next round.

    def curve(self) -> Floats:
        """Its share price at each boundary folded so far, from the first."""
        return np.concatenate(self._curve)
