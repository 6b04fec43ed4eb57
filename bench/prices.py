"""Reading price files, and the market's share of a backtest's round."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

from agent.market.base import Market
from agent.market.reader import read_prices
from agent.market.replay import replay_market
from agent.market.simulated import simulated_market
from agent.settings.market import MarketSettings
from agent.units import HOUR, MINUTE
from bench.harness import Figure, seconds

START = 1_420_070_400
MILLION = 1_000_000
LAYOUTS: dict[str, Callable[[np.ndarray], object]] = {
    "ISO times": lambda opens: np.char.add(np.datetime_as_string(opens.astype("datetime64[s]")), "+00:00"),
    "Unix milliseconds": lambda opens: opens * 1_000,
}


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for layout in LAYOUTS:
            for rows in (MILLION // 10, MILLION):
                yield _reading(_write(folder / "BTC.csv", rows, MINUTE, layout), rows, layout)
        for years in (1, 10):
            paths = [
                _write(folder / f"{coin}.csv", years * 8_760, HOUR, "ISO times") for coin in MarketSettings().coins
            ]
            build = partial(replay_market, paths, MarketSettings(), HOUR)
            what = f"{years * 8_760:,} hourly rounds of five assets"
            yield Figure(f"Read four files and compute {what}", f"{seconds(build) * 1e3:.0f} ms")
            market = build()
            yield _rounds(f"Replay, {what}", market, market.last_boundary or 0)
    for rounds in (10_000, 100_000):
        market = simulated_market(MarketSettings(), 4 * HOUR, seed=rounds)
        yield _rounds(f"Simulate {rounds:,} rounds of five assets", market, rounds)


def _write(path: Path, rows: int, bar_seconds: int, layout: str) -> Path:
    random = np.random.default_rng([rows, *path.name.encode()])
    close = 30_000 * np.exp(np.cumsum(random.normal(0, 0.001, rows)))
    prices = {"open": np.roll(close, 1), "high": close * 1.001, "low": close * 0.999, "close": close}
    columns = {"timestamp": LAYOUTS[layout](START + np.arange(rows) * bar_seconds)}
    columns |= {name: values.round(2) for name, values in prices.items()}
    columns["volume"] = random.exponential(50, rows).round(5)
    pyarrow.csv.write_csv(pyarrow.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def _reading(path: Path, rows: int, layout: str) -> Figure:
    assert len(read_prices(path).series.prices) == rows
    ours, arrow = (seconds(partial(read, path), repeats=7) for read in (read_prices, pyarrow.csv.read_csv))
    pandas = seconds(partial(pd.read_csv, path))
    measured = f"{ours * 1e3:.0f} ms, {ours / arrow:.2f}x pyarrow's read_csv, {ours / pandas:.2f}x pandas'"
    what = f"Load {rows:,} rows with {layout}"
    if rows < MILLION:
        return Figure(what, measured)
    return Figure(what, measured, "at most 2x pyarrow's", ours <= 2 * arrow)


def _rounds(what: str, market: Market, rounds: int) -> Figure:
    start = time.process_time()
    for round_ in range(1, rounds + 1):
        market.snapshot(round_)
        market.mark(round_)
    each = (time.process_time() - start) / rounds / len(market.assets)
    return Figure(what, f"{each * 1e6:.2f} µs an asset for a snapshot and a mark")
