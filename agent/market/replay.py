"""A market that replays price files."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np

from agent.errors import MettleError
from agent.ledger.timing import mark_tolerance
from agent.market.assets import Pricing, basket_coins, fingerprint, launch_time, priceable, yield_notes
from agent.market.base import Mark, Market, NoPriceError, Snapshot, Span
from agent.market.files import load_coins
from agent.market.history import Tape, boundaries, find_contexts, find_marks, seal_times
from agent.market.series import Series, context_bar
from agent.settings.market import AssetSettings, MarketSettings
from agent.units import DAY, Grid, Mode, format_duration, iso

MAX_ROUNDS = 5_000_000
GAPS_LISTED = 5


def replay_market(
    paths: Sequence[Path], settings: MarketSettings, round_seconds: int, grid: Grid | None = None
) -> Market:
    """Replay files and folders of prices.

    With `grid`, price that grid's boundaries as far as the files can, and ignore `settings.start` and `settings.end`.
    """
    found, notes = load_coins(paths, settings)
    assets = priceable(settings.assets, found)
    for asset in settings.assets:
        if missing := [coin for coin in asset.follows if coin not in found]:
            notes.append(f"{asset.symbol} is left out: there is no price file for {' or '.join(missing)}.")
    if grid is not None:
        assets = _with_known_launch(assets, found, grid, notes)
    coins = {coin: found[coin] for asset in assets for coin in asset.follows}
    if not coins:
        raise MettleError(f"these files price no asset. {' '.join(notes)}")
    if grid is None:
        grid, last = _choose_grid(assets, coins, settings, round_seconds)
    else:
        last = grid.round_at(min(int(series.known_at[-1]) for series in coins.values()))
    _check_length(last)
    return _ReplayMarket(assets, coins, grid, last, settings.context, notes)


class _ReplayMarket:
    mode = Mode.REPLAY

    def __init__(
        self,
        assets: Sequence[AssetSettings],
        coins: Mapping[str, Series],
        grid: Grid,
        last: int,
        context: int,
        notes: Sequence[str],
    ) -> None:
        self.grid, self.last_boundary = grid, last
        self.assets = tuple(asset.symbol for asset in assets)
        self.fingerprint = fingerprint(assets, self.mode.value, grid, last, series=coins.values())
        pricing = Pricing(assets, grid, {coin: _launch_price(coins[coin], grid) for coin in basket_coins(assets)})
        self._tape = Tape(pricing, coins, _context_series(coins, grid.round_seconds), 0, last, context)
        self.notes = [*notes, *self._gap_notes(), *yield_notes(assets)]

    def snapshot(self, round_: int) -> Snapshot:
        if not 0 <= round_ <= self.last_boundary:
            raise self._outside(round_)
        return self._tape.snapshot(round_)

    def mark(self, boundary: int) -> Mark:
        if not 0 <= boundary <= self.last_boundary:
            raise self._outside(boundary)
        return self._tape.mark(boundary)

    def span(self, after: int, last: int) -> Span | None:
        return self._tape.span(after, last) if 0 <= after <= self.last_boundary else None

    def _outside(self, boundary: int) -> NoPriceError:
        wanted, end = self.grid.boundary(boundary), self.grid.boundary(self.last_boundary)
        return NoPriceError(f"{iso(wanted)} is outside the replay, which ends at {iso(end)}")

    def _gap_notes(self) -> list[str]:
        unpriced = ~self._tape.marks.priced
        unpriced[0] = False
        runs = np.flatnonzero(np.diff(unpriced, prepend=False, append=False)).reshape(-1, 2).tolist()
        notes = []
        for first, end in runs[:GAPS_LISTED]:
            which = f"Boundary {first}" if end == first + 1 else f"Boundaries {first} to {end - 1}"
            notes.append(f"{which} cannot be marked. {self._tape.marks.problem(first)}.")
        if len(runs) > GAPS_LISTED:
            notes.append(
                f"In all, {len(runs)} gaps leave {unpriced.sum()} of {self.last_boundary} boundaries unmarked."
            )
        return notes


def _context_series(coins: Mapping[str, Series], round_seconds: int) -> dict[str, Series]:
    """Bars finer than those of live play are thinned, so that a brain sees the same context in both."""
    bar = context_bar(round_seconds)
    return {
        coin: series.thinned(bar) if bar > series.bar_seconds and bar % series.bar_seconds == 0 else series
        for coin, series in coins.items()
    }


def _launch_price(series: Series, grid: Grid) -> float:
    """The last price known at launch or, when the file starts during round 0, its first."""
    return float(series.prices[max(int(np.searchsorted(series.known_at, launch_time(grid), "right")) - 1, 0)])


def _with_known_launch(
    assets: Sequence[AssetSettings], coins: Mapping[str, Series], grid: Grid, notes: list[str]
) -> tuple[AssetSettings, ...]:
    kept = []
    for asset in assets:
        start = max((int(coins[coin].known_at[0]) for coin in basket_coins([asset])), default=0)
        late = f"its files start after its launch at {iso(launch_time(grid))}"
        if start >= grid.boundary(1):
            notes.append(f"{asset.symbol} is left out: {late}.")
            continue
        if start > launch_time(grid):
            notes.append(f"{asset.symbol} takes its first prices as its base: {late}.")
        kept.append(asset)
    return tuple(kept)


def _choose_grid(
    assets: Sequence[AssetSettings], coins: Mapping[str, Series], settings: MarketSettings, round_seconds: int
) -> tuple[Grid, int]:
    """The grid whose round 1 is the first that can be decided and marked, and its last boundary that has a mark."""
    tolerance = mark_tolerance(round_seconds)
    start = max(int(series.known_at[0]) for series in coins.values())
    end = min(int(series.known_at[-1]) for series in coins.values())
    if settings.start:
        start = max(start, _midnight(settings.start))
    if settings.end:
        end = min(end, _midnight(settings.end) + DAY)
    phase = _phase(coins, round_seconds)
    trial = Grid(start + (phase - start) % round_seconds, round_seconds)
    count = (end - trial.genesis) // round_seconds
    _check_length(count)
    times, cutoffs = boundaries(trial, 0, count), seal_times(trial, 0, count)
    # Only the times of each asset's closes matter here, so any launch prices will do.
    pricing = Pricing(assets, trial, dict.fromkeys(coins, 1.0))
    thinned = _context_series(coins, round_seconds)
    closes = [pricing.series(asset, thinned) for asset in assets]
    priced = np.all([find_marks(series, times, tolerance)[1] for series in coins.values()], axis=0)
    decidable = np.all([find_contexts(series, cutoffs, settings.context)[1] for series in closes], axis=0)
    openings, marks = np.flatnonzero(priced & decidable), np.flatnonzero(priced)
    if not len(openings) or marks[-1] == openings[0]:
        needed = settings.context * max(series.bar_seconds for series in closes) + 2 * round_seconds
        raise MettleError(_no_round(coins, settings, round_seconds, needed, end - start))
    return Grid(int(times[openings[0]]) - round_seconds, round_seconds), int(marks[-1] - openings[0]) + 1


def _phase(coins: Mapping[str, Series], round_seconds: int) -> int:
    """How far after UTC multiples of the round the boundaries must lie, to fall where bars close."""
    tolerance = mark_tolerance(round_seconds)
    coarsest_first = sorted(coins.items(), key=lambda item: -item[1].bar_seconds)
    for coin, series in coarsest_first:
        if series.bar_seconds > tolerance and round_seconds % series.bar_seconds:
            bar = format_duration(series.bar_seconds)
            raise MettleError(
                f"{coin} has a price every {bar}, which cannot mark rounds of {format_duration(round_seconds)}; "
                f'set round = "{bar}" or a multiple of it, or use a file with shorter bars'
            )
    series = coarsest_first[0][1]
    phase = int(np.quantile(series.known_at % series.bar_seconds, 0.5, method="lower"))
    return phase if phase > tolerance else 0


def _no_round(coins: Mapping[str, Series], settings: MarketSettings, round_seconds: int, needed: int, span: int) -> str:
    ranges = ", ".join(f"{coin} {iso(s.known_at[0])} to {iso(s.known_at[-1])}" for coin, s in coins.items())
    window = " between market.start and market.end" if settings.start or settings.end else ""
    if span <= 0:
        return f"the price files have no time in common{window}: {ranges}; use files that cover the same days"
    if span >= needed:
        return (
            f"the price files never close their bars together at two boundaries{window}: {ranges}; "
            "use files without long gaps, whose bars follow the same clock"
        )
    return (
        f"the prices are too short{window}: {settings.context} closes of context and a round of "
        f"{format_duration(round_seconds)} need up to {format_duration(needed)}, and there is only {ranges}; "
        "use a longer history, a shorter round or a smaller market.context"
    )


def _check_length(rounds: int) -> None:
    if rounds > MAX_ROUNDS:
        raise MettleError(
            f"these prices span {rounds:,} rounds, over the limit of {MAX_ROUNDS:,}; "
            "use a longer round, or set market.start and market.end"
        )


def _midnight(day: date) -> int:
    return int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())
