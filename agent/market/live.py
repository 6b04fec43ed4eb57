"""A market on the wall clock: Bybit first, then CoinGecko, and never a made-up price."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

import numpy as np

from agent.errors import MettleError
from agent.ledger.timing import mark_tolerance, seal_lead
from agent.market.assets import Pricing, basket_coins, fingerprint, launch_time, yield_notes
from agent.market.base import Mark, Market, NoPriceError, Snapshot
from agent.market.bybit import FINAL_AFTER_SECONDS, Bybit
from agent.market.coingecko import FINEST_BAR, CoinGecko
from agent.market.feed import Clock, Feed
from agent.market.history import Marks, Snapshots, context_problem, mark_problem
from agent.market.series import Series, context_bar
from agent.settings.market import MarketSettings
from agent.units import HOUR, MINUTE, Grid, Mode, format_duration, iso

log = logging.getLogger(__name__)

FEEDS: tuple[type[Bybit], type[CoinGecko]] = (Bybit, CoinGecko)
MARKS_REMEMBERED = 256

Result = TypeVar("Result")


def live_market(settings: MarketSettings, grid: Grid, now: Clock = time.time) -> Market:
    """Calls no feed until a snapshot or a mark is asked for."""
    if grid.round_seconds % MINUTE or grid.genesis % MINUTE:
        raise MettleError(
            "live marks are the closes of 1-minute candles, so rounds must start on the minute and last whole minutes; "
            f"these start at {iso(grid.genesis)} and last {format_duration(grid.round_seconds)}"
        )
    return _LiveMarket(settings, grid, now)


def check_feeds(settings: MarketSettings, now: Clock = time.time) -> list[tuple[str, str | None]]:
    """Each feed's name, and what keeps it from giving a fresh context for every coin, if anything does."""
    cutoff = int(now()) - FINAL_AFTER_SECONDS
    results: list[tuple[str, str | None]] = []
    for feed in FEEDS:
        try:
            _contexts(feed(settings, now), settings, cutoff, MINUTE)
        except MettleError as error:
            results.append((feed.name, str(error)))
        else:
            results.append((feed.name, None))
    return results


class _LiveMarket:
    mode = Mode.LIVE
    last_boundary = None

    def __init__(self, settings: MarketSettings, grid: Grid, now: Clock) -> None:
        self.grid = grid
        self.assets = tuple(asset.symbol for asset in settings.assets)
        self.notes = yield_notes(settings.assets)
        self.fingerprint = fingerprint(settings.assets, self.mode.value, grid)
        self._settings, self._now = settings, now
        self._feeds: list[Feed] = [feed(settings, now) for feed in FEEDS]
        self._last_feed = self._feeds[0]
        self._launch_prices: dict[Feed, dict[str, float]] = {feed: {} for feed in self._feeds}
        self._remembered_mark = lru_cache(MARKS_REMEMBERED)(self._fetch_mark)

    def snapshot(self, round_: int) -> Snapshot:
        closes_at = self.grid.boundary(round_) - seal_lead(self.grid.round_seconds)
        cutoff = min(closes_at, int(self._now()) - FINAL_AFTER_SECONDS + 1)

        def read(feed: Feed) -> Snapshot:
            coins = _contexts(feed, self._settings, cutoff, context_bar(self.grid.round_seconds))
            return Snapshots(self._pricing(feed), coins, np.array([cutoff]), self._settings.context).at(0)

        return self._from_first_feed(read)

    def mark(self, boundary: int) -> Mark:
        return self._remembered_mark(self.grid.boundary(boundary))

    def span(self, after: int, last: int) -> None:
        """Live prices come a round at a time."""

    def _fetch_mark(self, at: int) -> Mark:
        if self._now() < at + FINAL_AFTER_SECONDS:
            raise NoPriceError(f"the prices at {iso(at)} are not final yet")
        tolerance = mark_tolerance(self.grid.round_seconds)

        def observe(feed: Feed, coin: str) -> Series:
            series = feed.around(coin, at, tolerance).plausible()
            if problem := mark_problem(coin, series, at, tolerance):
                raise NoPriceError(problem)
            return series

        def read(feed: Feed) -> Mark:
            coins = _for_each(self._settings.coins, lambda coin: observe(feed, coin))
            return Marks(self._pricing(feed), coins, np.array([at])).at(0)

        return self._from_first_feed(read)

    def _from_first_feed(self, read: Callable[[Feed], Result]) -> Result:
        """All prices of one answer come from one feed, so that reporters who read the same feed agree."""
        problems: list[str] = []
        for feed in self._feeds:
            try:
                result = read(feed)
            except NoPriceError as error:
                problems.append(f"{feed.name}: {error}")
                continue
            if feed is not self._last_feed:
                log.warning("Prices now come from %s. %s", feed.name, ". ".join(problems))
                self._last_feed = feed
            return result
        raise NoPriceError(". ".join(problems))

    def _pricing(self, feed: Feed) -> Pricing:
        """Bybit's launch prices hold for both feeds once they are known, so a change of feed moves no basket."""
        coins = basket_coins(self._settings.assets)
        known = self._launch_prices[self._feeds[0]]
        if len(known) < len(coins):
            known = self._launch_prices[feed]

        def remember(coin: str) -> None:
            known[coin] = self._launch_price(feed, coin)

        _for_each([coin for coin in coins if coin not in known], remember)
        return Pricing(self._settings.assets, self.grid, known)

    def _launch_price(self, feed: Feed, coin: str) -> float:
        """The price nearest to the launch, of those known before round 1 closed to decisions."""
        launch = launch_time(self.grid)
        if self._now() < launch + FINAL_AFTER_SECONDS:
            raise NoPriceError(f"a basket has no price before its launch at {iso(launch)}")
        series = feed.around(coin, launch, FINEST_BAR).plausible()
        caught_up = (series.known_at >= launch).any()
        series = series.take(series.known_at < self.grid.boundary(1) - seal_lead(self.grid.round_seconds))
        distances = np.abs(series.known_at - launch)
        if not caught_up or not (distances <= HOUR).any():
            raise NoPriceError(f"{coin} has no price near {iso(launch)}, when its basket was launched")
        return float(series.prices[np.argmin(distances)])


def _contexts(feed: Feed, settings: MarketSettings, cutoff: int, bar_seconds: int) -> dict[str, Series]:
    def read(coin: str) -> Series:
        series = feed.context(coin, cutoff, bar_seconds, settings.context).plausible()
        if problem := context_problem(coin, series, cutoff, settings.context):
            raise NoPriceError(problem)
        return series

    return _for_each(settings.coins, read)


def _for_each(coins: Sequence[str], read: Callable[[str], Result]) -> dict[str, Result]:
    """All coins at once, so that a slow feed costs one timeout, and samples are taken at the same moment."""
    with ThreadPoolExecutor(max(len(coins), 1)) as pool:
        futures = {coin: pool.submit(read, coin) for coin in coins}
    return {coin: future.result() for coin, future in futures.items()}
