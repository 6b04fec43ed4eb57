"""Seeded price files."""

from datetime import UTC, datetime

import numpy as np

START = 1_704_067_200
"""2024-01-01T00:00:00Z."""
HOUR = 3_600


def walk(count, seed=0, start=100.0):
    return (start * np.exp(np.cumsum(np.random.default_rng(seed).normal(0, 0.01, count)))).round(4).tolist()


def write_candles(path, closes, start=START, bar=HOUR, missing=()):
    """Candle `n` opens at `start + n * bar`, so its close is known one bar later."""
    lines = ["timestamp,open,high,low,close,volume"]
    for n, close in enumerate(closes):
        if n not in missing:
            lines.append(f"{datetime.fromtimestamp(start + n * bar, UTC)},{close},{close},{close},{close},1")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def write_market(folder, count=200, coins=("BTC", "ETH", "SOL", "MNT"), **options):
    """A file for each coin. Returns each coin's closes."""
    closes = {coin: walk(count, seed, start=100.0 * (seed + 1)) for seed, coin in enumerate(coins)}
    for coin, prices in closes.items():
        write_candles(folder / f"{coin}USDT_1h.csv", prices, **options)
    return closes
