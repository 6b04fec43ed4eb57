"""How an asset's price follows from coins' prices: one coin, a basket, or a modelled yield line."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from agent.market.series import Floats, Ints, Series
from agent.settings.market import AssetSettings
from agent.units import BPS, HOUR, YEAR, Grid

BASKET_AT_LAUNCH = 100.0


def launch_time(grid: Grid) -> int:
    """When a basket's parts are equal and a yield line is at 1.

    It is before any decision, and on the hour so that every feed and file can still price it months later.
    """
    return grid.genesis // HOUR * HOUR


def basket_coins(assets: Sequence[AssetSettings]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(coin for asset in assets if len(asset.follows) > 1 for coin in asset.follows))


def priceable(assets: Sequence[AssetSettings], coins: Collection[str]) -> tuple[AssetSettings, ...]:
    return tuple(asset for asset in assets if all(coin in coins for coin in asset.follows))


def yield_notes(assets: Sequence[AssetSettings]) -> list[str]:
    return [
        f"{asset.symbol} is a modelled yield line at {asset.yield_bps / 100:g}% a year, not a traded price."
        for asset in assets
        if asset.yield_bps is not None
    ]


def fingerprint(assets: Sequence[AssetSettings], *facts: object, series: Collection[Series] = ()) -> str:
    digest = hashlib.sha256(repr(([(a.symbol, a.follows, a.yield_bps) for a in assets], facts)).encode())
    for known_at, prices, _ in series:
        digest.update(known_at.tobytes())
        digest.update(prices.tobytes())
    return digest.hexdigest()


class Pricing(NamedTuple):
    """The assets of one market. Only +, -, * and / are used, so every machine gets the same bits."""

    assets: Sequence[AssetSettings]
    grid: Grid
    launch_prices: Mapping[str, float]
    """Of each coin in a basket."""

    def prices(self, asset: AssetSettings, times: Ints, coins: Mapping[str, Floats]) -> Floats:
        if asset.yield_bps is not None:
            return 1 + (times - launch_time(self.grid)) * (asset.yield_bps / BPS / YEAR)
        if len(asset.follows) == 1:
            return coins[asset.follows[0]]
        growth: Floats = reduce(np.add, (coins[coin] / self.launch_prices[coin] for coin in asset.follows))
        return growth * BASKET_AT_LAUNCH / len(asset.follows)

    def series(self, asset: AssetSettings, coins: Mapping[str, Series]) -> Series:
        if len(asset.follows) == 1:
            return coins[asset.follows[0]]
        if not asset.follows:
            known_at, _, bar_seconds = next(iter(coins.values()))
            return Series(known_at, self.prices(asset, known_at, {}), bar_seconds)
        parts = _aligned({coin: coins[coin] for coin in asset.follows})
        known_at = reduce(np.maximum, (part.known_at for part in parts.values()))
        prices = self.prices(asset, known_at, {coin: part.prices for coin, part in parts.items()})
        return Series(known_at, prices, parts[asset.follows[0]].bar_seconds)


def _aligned(coins: Mapping[str, Series]) -> dict[str, Series]:
    """Each coin's prices in just those bars, of the longest length among them, in which every coin has one."""
    bar = max(series.bar_seconds for series in coins.values())
    thinned = {coin: series.thinned(bar) for coin, series in coins.items()}
    slots = {coin: series.known_at // bar for coin, series in thinned.items()}
    common = reduce(lambda a, b: np.intersect1d(a, b, assume_unique=True), slots.values())
    return {coin: series.take(np.searchsorted(slots[coin], common)) for coin, series in thinned.items()}
