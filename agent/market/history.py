"""Cuts coins' series into snapshots and marks. Simulation, replay and live play all go through here."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from agent.ledger.timing import mark_tolerance, seal_lead
from agent.market.assets import Pricing
from agent.market.base import AssetHistory, AssetView, Mark, NoPriceError, Snapshot, Span
from agent.market.features import features
from agent.market.series import Flags, Ints, Series, in_range
from agent.units import DAY, HOUR, MINUTE, PRICE_SCALE, Grid, iso

STALE_BARS = 2
LONGEST_SPAN = 4_096
_COARSE_SCALE = 10**8


def boundaries(grid: Grid, first: int, last: int) -> Ints:
    return grid.genesis + np.arange(first, last + 1) * grid.round_seconds


def seal_times(grid: Grid, first: int, last: int) -> Ints:
    return boundaries(grid, first, last) - seal_lead(grid.round_seconds)


def find_contexts(series: Series, cutoffs: Ints, context: int) -> tuple[Ints, Flags]:
    """The row of the last price known strictly before each cutoff, and whether a full, fresh context ends there."""
    last = np.searchsorted(series.known_at, cutoffs) - 1
    if len(series.known_at) < context:
        return last, np.zeros(len(cutoffs), np.bool_)
    rows = np.maximum(last, context - 1)
    newest, oldest = series.known_at[rows], series.known_at[rows - (context - 1)]
    limit = STALE_BARS * series.bar_seconds
    return rows, (rows == last) & (cutoffs - newest <= limit) & (newest - oldest <= limit * context)


def find_marks(series: Series, times: Ints, tolerance: int) -> tuple[Ints, Flags]:
    """The row of the first price known at or after each time, and whether it is within the tolerance."""
    rows = np.minimum(np.searchsorted(series.known_at, times), len(series.known_at) - 1)
    delay = series.known_at[rows] - times
    return rows, (delay >= 0) & (delay <= tolerance)


def context_problem(name: str, series: Series, cutoff: int, context: int) -> str | None:
    if find_contexts(series, np.array([cutoff]), context)[1][0]:
        return None
    known = int(np.searchsorted(series.known_at, cutoff))
    if known and (age := cutoff - series.known_at[known - 1]) > STALE_BARS * series.bar_seconds:
        return f"{name} is stale: at {iso(cutoff)} its newest price is {rough_duration(age)} old"
    if known < context:
        return f"{name} has {known} of the {context} closes that a context needs before {iso(cutoff)}"
    return f"{name} lacks over half of the bars in its context before {iso(cutoff)}"


def mark_problem(name: str, series: Series, time: int, tolerance: int) -> str | None:
    known_at = series.known_at
    row = int(np.searchsorted(known_at, time))
    missing = f"{name} has no price at {iso(time)}"
    if row == len(known_at):
        return f"{missing}: its newest is {rough_duration(time - known_at[-1])} older" if row else missing
    if known_at[row] - time <= tolerance:
        return None
    if not row:
        return f"{missing}: its first is from {iso(known_at[0])}"
    return f"{missing}: there is a gap from {iso(known_at[row - 1])} to {iso(known_at[row])}"


def rough_duration(seconds: float) -> str:
    size, unit = next((pair for pair in ((DAY, "d"), (HOUR, "h"), (MINUTE, "m")) if seconds >= pair[0]), (1, "s"))
    return f"{round(seconds / size, 1):g}{unit}"


class Snapshots:
    """What was known strictly before each of `cutoffs`."""

    def __init__(self, pricing: Pricing, coins: Mapping[str, Series], cutoffs: Ints, context: int) -> None:
        self._cutoffs, self._context = cutoffs, context
        self._series = {asset.symbol: pricing.series(asset, coins) for asset in pricing.assets}
        found = [find_contexts(series, cutoffs, context) for series in self._series.values()]
        self.usable: Flags = np.all([usable for _, usable in found], axis=0)
        if not self.usable.any():
            return
        pairs = [(series, last) for series, (last, _) in zip(self._series.values(), found, strict=True)]
        self._features = np.stack([features(series.prices, last, context) for series, last in pairs], axis=1)
        self._places = np.stack([np.column_stack([last + 1, series.known_at[last]]) for series, last in pairs], axis=1)
        self._assets = [
            (asset.symbol, tuple(series.prices.tolist()), series.bar_seconds, not asset.follows)
            for asset, (series, _) in zip(pricing.assets, pairs, strict=True)
        ]

    def at(self, index: int) -> Snapshot:
        """A copy that is read-only and holds no later price, so one agent's code can neither alter it nor peek."""
        context = self._context
        if not self.usable[index]:
            cutoff = int(self._cutoffs[index])
            problems = (context_problem(symbol, series, cutoff, context) for symbol, series in self._series.items())
            raise NoPriceError(next(filter(None, problems)))
        views = {}
        rows = zip(self._assets, self._places[index].tolist(), self._features[index].tolist(), strict=False)
        for (symbol, closes, bar, modelled), (end, known_at), (price, trend, move, volatility, stretch, high) in rows:
            seen = closes[end - context : end]
            views[symbol] = AssetView(seen, known_at, bar, price, trend, move, volatility, stretch, high, modelled)
        return MappingProxyType(views)

    def histories(self, rows: slice) -> dict[str, AssetHistory]:
        found = {}
        for (symbol, _, bar, modelled), columns in zip(self._assets, self._features[rows].swapaxes(0, 1), strict=True):
            price, trend, move, volatility, stretch, high = columns.T
            found[symbol] = AssetHistory(self._context, bar, price, trend, move, volatility, stretch, high, modelled)
        return found


class Marks:
    """The prices observed at each of `times`, or within the tolerance after it. No series may be empty."""

    def __init__(self, pricing: Pricing, coins: Mapping[str, Series], times: Ints) -> None:
        self._coins, self._times = coins, times
        self._symbols = [asset.symbol for asset in pricing.assets]
        self._tolerance = mark_tolerance(pricing.grid.round_seconds)
        found = {coin: find_marks(series, times, self._tolerance) for coin, series in coins.items()}
        prices = {coin: coins[coin].prices[rows] for coin, (rows, _) in found.items()}
        self._prices = np.column_stack([pricing.prices(asset, times, prices) for asset in pricing.assets])
        self._observed_at = np.max([coins[coin].known_at[rows] for coin, (rows, _) in found.items()], axis=0)
        self.priced: Flags = np.all([*(usable for _, usable in found.values()), *in_range(self._prices).T], axis=0)

    def at(self, index: int) -> Mark:
        if not self.priced[index]:
            raise NoPriceError(self.problem(index))
        prices = {symbol: price for symbol, (price,) in self.columns(slice(index, index + 1)).items()}
        return Mark(int(self._observed_at[index]), prices)

    def columns(self, rows: slice) -> dict[str, list[int]]:
        """Each asset's prices in units of `PRICE_SCALE`. The rows must all be priced."""
        prices = self._prices[rows].T
        # A float holds 15 digits, so a large price is scaled in two steps to come out as it was written.
        scales = np.where(prices < 1_000, PRICE_SCALE, _COARSE_SCALE)
        units = np.rint(prices * scales).astype(np.int64).astype(object) * (PRICE_SCALE // scales)
        return dict(zip(self._symbols, units.tolist(), strict=True))

    def problem(self, index: int) -> str:
        time = int(self._times[index])
        problems = (mark_problem(coin, series, time, self._tolerance) for coin, series in self._coins.items())
        symbol = self._symbols[np.argmin(in_range(self._prices[index]))]
        return next(filter(None, problems), f"{symbol} is out of the range of prices at {iso(time)}")


class Tape:
    """The snapshots and marks of the rounds from `first` to `last`."""

    def __init__(
        self,
        pricing: Pricing,
        coins: Mapping[str, Series],
        closes: Mapping[str, Series],
        first: int,
        last: int,
        context: int,
    ) -> None:
        """Marks are taken from `coins`, and contexts from `closes`."""
        self._first = first
        self._snapshots = Snapshots(pricing, closes, seal_times(pricing.grid, first, last), context)
        self.marks = Marks(pricing, coins, boundaries(pricing.grid, first, last))
        self._breaks = first + np.flatnonzero(np.append(~(self._snapshots.usable & self.marks.priced), True))

    def snapshot(self, round_: int) -> Snapshot:
        return self._snapshots.at(round_ - self._first)

    def mark(self, boundary: int) -> Mark:
        return self.marks.at(boundary - self._first)

    def span(self, after: int, last: int) -> Span | None:
        next_break = int(self._breaks[np.searchsorted(self._breaks, after)])
        rounds = range(after + 1, min(next_break, last + 1, after + 1 + LONGEST_SPAN))
        if not rounds:
            return None
        rows = slice(rounds.start - self._first, rounds.stop - self._first)
        return Span(rounds, self._snapshots.histories(rows), self.marks.columns(rows))
