"""Three yardsticks that trade on the ledger and pay the same fees as the agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import shake_128
from math import ceil
from typing import cast

import numpy as np

from agent.decision import Leg, Legs
from agent.ledger import Boundary, Crossing, Prices, Rails, Vault
from agent.ledger.course import Course, follow
from agent.market.base import Span
from agent.review.snapshots import SavedVault
from agent.settings.market import MarketSettings
from agent.stats import BASELINES, BUY_AND_HOLD, CASH, COIN_FLIP
from agent.units import BPS, PRICE_SCALE, Grid

BASKET = "market"
"""What buy-and-hold owns: equal dollars of each traded asset at the start, never rebalanced."""
_WHOLE_BASKET = (Leg(BASKET, BPS),)
_BASKET_AT_START = 1_000 * PRICE_SCALE
_FLIPS_A_HASH = 256


@dataclass(slots=True)
class Baselines:
    vaults: dict[str, SavedVault]
    traded: tuple[str, ...]
    seed: int
    waiting_usd: int
    """The capital, until the first boundary takes it in."""
    start_prices: dict[str, int] = field(default_factory=dict)

    @classmethod
    def start(
        cls, grid: Grid, fee_bps: int, capital_usd: int, assets: tuple[str, ...], market: MarketSettings, seed: int
    ) -> "Baselines":
        modelled = {asset.symbol for asset in market.assets if asset.yield_bps is not None}
        vaults = {name: Vault(grid, fee_bps, Rails()) for name in BASELINES}
        traded = tuple(asset for asset in assets if asset not in modelled) or assets
        return cls(vaults, traded, seed, capital_usd - vaults[CASH].managed_usd)

    def with_basket(self, prices: Prices) -> Prices:
        """The prices, and the basket's beside them. The first prices given fix the basket."""
        if not prices:
            return prices
        if not self.start_prices:
            self.start_prices = {asset: prices[asset] for asset in self.traded}
        return {**prices, BASKET: self._basket({asset: (price,) for asset, price in prices.items()})[0]}

    def cross(self, boundary: int, prices: Prices, state: Boundary) -> dict[str, Crossing]:
        """`prices` comes from `with_basket`."""
        deposit_usd, self.waiting_usd = self.waiting_usd, 0
        return {
            name: self.vaults[name].cross(boundary, prices, options[choice], deposit_usd, 0, state)
            for name, (options, (choice,)) in self._choices(range(boundary, boundary + 1)).items()
        }

    def follow(self, span: Span) -> dict[str, Course]:
        """Cross all of a span's boundaries. Nobody weighs a baseline, so its evidence is not kept up."""
        prices = {**span.prices, BASKET: self._basket(span.prices)}

        def course(name: str, options: list[Legs], choices: list[int]) -> Course:
            first = span.rounds.start
            return follow(self.vaults[name], first, prices, choices, lambda place, _: options[choices[place]])

        return {name: course(name, *chosen) for name, chosen in self._choices(span.rounds).items()}

    def _basket(self, prices: Mapping[str, Sequence[int]]) -> list[int]:
        """In floats, whose sums and quotients are the same on every machine."""
        growth = sum(np.array(prices[asset], np.float64) / start for asset, start in self.start_prices.items())
        return list(map(ceil, np.multiply(growth, _BASKET_AT_START / len(self.traded)).tolist()))

    def _choices(self, rounds: range) -> dict[str, tuple[list[Legs], list[int]]]:
        """What each may hold, and which of those it holds in each round."""
        flipped: list[Legs] = [(), *((Leg(asset, BPS),) for asset in self.traded)]
        return {
            CASH: ([()], [0] * len(rounds)),
            BUY_AND_HOLD: ([_WHOLE_BASKET], [0] * len(rounds)),
            COIN_FLIP: (flipped, self._flips(rounds)),
        }

    def _flips(self, rounds: range) -> list[int]:
        """Tails (0) is cash; heads is all in one asset, drawn at random. A function of the seed and the round."""
        blocks = range(rounds.start // _FLIPS_A_HASH, rounds[-1] // _FLIPS_A_HASH + 1)
        digests = b"".join(shake_128(b"%d %d" % (self.seed, block)).digest(2 * _FLIPS_A_HASH) for block in blocks)
        draws = np.frombuffer(digests, "<u2", len(rounds), 2 * (rounds.start % _FLIPS_A_HASH))
        return cast("list[int]", (draws % 2 * (1 + draws // 2 % len(self.traded))).tolist())
