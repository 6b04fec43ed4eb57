"""An endless made-up market, which is a pure function of its seed and round length."""

import zlib
from functools import lru_cache
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from agent.market.assets import Pricing, fingerprint, yield_notes
from agent.market.base import Mark, Market, NoPriceError, Snapshot, Span
from agent.market.history import Tape
from agent.market.series import Floats, Series
from agent.settings.market import MarketSettings
from agent.units import YEAR, Grid, Mode

GENESIS = 1_704_067_200
"""2024-01-01T00:00:00Z."""
BARS_A_ROUND = 4
CHUNK_ROUNDS = 1_024
CHUNK_BARS = CHUNK_ROUNDS * BARS_A_ROUND
TAIL_DEGREES = 6
"""Shocks follow Student's t, for the fat tails that real returns have."""
TREND_ROUNDS = (20, 45)
SHARED_TREND, OWN_TREND = 0.7, 0.3
"""The drift of a planted trend, in standard deviations of a round's return."""
MAX_TREND = 0.02
"""The most that a planted trend moves in a round, so that rounds of days do not explode."""
LOG_BAND = log(1e4)
"""Prices turn back at ten thousand times their start, and at a ten-thousandth, so they always fit in a mark."""


class Character(NamedTuple):
    start_price: float
    yearly_volatility: float
    market_correlation: float


CHARACTERS = {
    "BTC": Character(60_000, 0.50, 0.90),
    "ETH": Character(3_000, 0.68, 0.90),
    "SOL": Character(150, 0.85, 0.85),
    "MNT": Character(0.8, 0.90, 0.65),
}
OTHER_COIN = Character(10, 0.90, 0.70)


def simulated_market(settings: MarketSettings, round_seconds: int, seed: int) -> Market:
    return _SimulatedMarket(settings, round_seconds, seed)


class _SimulatedMarket:
    mode = Mode.SIMULATED
    last_boundary = None

    def __init__(self, settings: MarketSettings, round_seconds: int, seed: int) -> None:
        self.grid = Grid(GENESIS, round_seconds)
        self.assets = tuple(asset.symbol for asset in settings.assets)
        self.notes = yield_notes(settings.assets)
        self.fingerprint = fingerprint(settings.assets, self.mode.value, self.grid, seed, settings.planted_trends)
        self._settings, self._seed = settings, seed
        self._characters = {coin: CHARACTERS.get(coin, OTHER_COIN) for coin in settings.coins}
        start_prices = {coin: character.start_price for coin, character in self._characters.items()}
        self._pricing = Pricing(settings.assets, self.grid, start_prices)
        self._walk = lru_cache(maxsize=2)(self._make_walk)
        self._chunk = lru_cache(maxsize=2)(self._make_chunk)
        # Each coin's log growth at the start of every chunk so far. Chunk -1 is the history before round 1.
        self._levels = {-1: -self._walk(-1)[:, -1]}

    def snapshot(self, round_: int) -> Snapshot:
        return self._chunk(round_ // CHUNK_ROUNDS).snapshot(round_)

    def mark(self, boundary: int) -> Mark:
        return self._chunk(boundary // CHUNK_ROUNDS).mark(boundary)

    def span(self, after: int, last: int) -> Span | None:
        return self._chunk(after // CHUNK_ROUNDS).span(after, last)

    def _make_chunk(self, chunk: int) -> Tape:
        if chunk < 0:
            raise NoPriceError("the simulated market has no prices before its genesis")
        history, first = self._settings.context + BARS_A_ROUND, chunk * CHUNK_ROUNDS
        growth = np.hstack([self._growth(chunk - 1)[:, -history:], self._growth(chunk)])
        rounds, bars = np.divmod(np.arange(1 - history, CHUNK_BARS + 1), BARS_A_ROUND)
        bar_seconds = self.grid.round_seconds // BARS_A_ROUND
        known_at = self.grid.boundary(first) + rounds * self.grid.round_seconds + bars * bar_seconds
        coins = {
            coin: Series(known_at, _quoted(character.start_price * np.exp(_folded(path))), bar_seconds)
            for (coin, character), path in zip(self._characters.items(), growth, strict=True)
        }
        return Tape(self._pricing, coins, coins, first, first + CHUNK_ROUNDS - 1, self._settings.context)

    def _growth(self, chunk: int) -> Floats:
        for earlier in range(len(self._levels) - 2, chunk):
            self._levels[earlier + 1] = self._levels[earlier] + self._walk(earlier)[:, -1]
        return self._levels[chunk][:, None] + self._walk(chunk)

    def _make_walk(self, chunk: int) -> Floats:
        """For each coin, its log growth from the start of a chunk to the end of each bar."""
        shared_shocks, shared_trend = self._draw("", chunk)
        steps = []
        for coin, (_, yearly_volatility, correlation) in self._characters.items():
            own_shocks, own_trend = self._draw(coin, chunk)
            round_deviation = yearly_volatility * sqrt(self.grid.round_seconds / YEAR)
            deviation = round_deviation / sqrt(BARS_A_ROUND)
            step = deviation * (correlation * shared_shocks + sqrt(1 - correlation**2) * own_shocks)
            if self._settings.planted_trends:
                trend = round_deviation * (SHARED_TREND * shared_trend + OWN_TREND * own_trend)
                step += np.clip(trend, -MAX_TREND, MAX_TREND) / BARS_A_ROUND
            # Less half the variance, so that it is the price, not its log, that has no drift.
            steps.append(step - deviation**2 / 2)
        return np.cumsum(steps, axis=1)

    def _draw(self, stream: str, chunk: int) -> tuple[Floats, Floats]:
        """Shocks of variance 1, and a direction that alternates between +1 and -1, for each bar of a chunk."""
        random = np.random.default_rng([self._seed % 2**64, zlib.crc32(stream.encode()), chunk + 1])
        shocks = random.standard_t(TAIL_DEGREES, CHUNK_BARS) * sqrt(1 - 2 / TAIL_DEGREES)
        lengths = random.integers(*TREND_ROUNDS, size=CHUNK_ROUNDS // TREND_ROUNDS[0] + 1) * BARS_A_ROUND
        directions = random.choice([-1.0, 1.0]) * (-1) ** np.arange(len(lengths))
        return shocks, directions.repeat(lengths)[:CHUNK_BARS]


def _folded(growth: Floats) -> Floats:
    return LOG_BAND - np.abs((growth + LOG_BAND) % (4 * LOG_BAND) - 2 * LOG_BAND)


def _quoted(prices: Floats) -> Floats:
    """To six significant digits, as an exchange would. That also hides the last bit of `exp`, which varies by CPU."""
    scale = (10 ** np.clip(5 - np.floor(np.log10(prices)).astype(np.int64), 0, 12)).astype(np.float64)
    return np.rint(prices * scale) / scale
