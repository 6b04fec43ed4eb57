"""Three yardsticks that trade on the ledger and pay the same fees as the agents."""

from dataclasses import dataclass, field
from hashlib import blake2b

from agent.decision import Leg, Legs
from agent.ledger import Boundary, Crossing, Prices, Rails, Vault
from agent.review.snapshots import SavedVault
from agent.settings.market import MarketSettings
from agent.stats import BASELINES, BUY_AND_HOLD, CASH, COIN_FLIP
from agent.units import BPS, PRICE_SCALE, Grid

BASKET = "market"
"""What buy-and-hold owns: equal dollars of each traded asset at the start, never rebalanced."""
_WHOLE_BASKET = (Leg(BASKET, BPS),)
_BASKET_AT_START = 1_000_000 * PRICE_SCALE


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
        total = 0
        for asset, start in self.start_prices.items():
            total += _BASKET_AT_START * prices[asset] // start
        return {**prices, BASKET: total // len(self.traded) or 1}

    def cross(self, boundary: int, prices: Prices, state: Boundary) -> dict[str, Crossing]:
        """`prices` comes from `with_basket`."""
        deposit_usd, self.waiting_usd = self.waiting_usd, 0
        crossings = {}
        for name, legs in ((CASH, ()), (BUY_AND_HOLD, _WHOLE_BASKET), (COIN_FLIP, self._flip(boundary))):
            crossings[name] = self.vaults[name].cross(boundary, prices, legs, deposit_usd, 0, state)
        return crossings

    def _flip(self, round_: int) -> Legs:
        """Tails is cash; heads is everything in one asset, drawn at random. A function of the seed and the round."""
        digest = blake2b(b"%d %d" % (self.seed, round_), digest_size=8).digest()
        draw, heads = divmod(int.from_bytes(digest), 2)
        return (Leg(self.traded[draw % len(self.traded)], BPS),) if heads else ()
