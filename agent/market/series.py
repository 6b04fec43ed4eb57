"""One coin's prices, each with the time at which it became known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.units import HOUR, MINUTE, PRICE_SCALE

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

LOWEST_PRICE, HIGHEST_PRICE = 1 / PRICE_SCALE, 1e9
ABSURD_FACTOR = 10
CONTEXT_BARS = (MINUTE, 3 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR)


class Series(NamedTuple):
    known_at: Ints
    """Strictly ascending. A candle's close is known when the candle ends, not when it opens."""
    prices: Floats
    bar_seconds: int

    def take(self, rows: Flags | NDArray[np.intp] | slice) -> "Series":
        return Series(self.known_at[rows], self.prices[rows], self.bar_seconds)

    def gaps(self) -> list[tuple[int, int]]:
        """The times of the two prices around each stretch in which a bar is missing."""
        before = np.flatnonzero(np.diff(self.known_at) > 1.5 * self.bar_seconds)
        return list(zip(self.known_at[before].tolist(), self.known_at[before + 1].tolist(), strict=True))

    def thinned(self, bar_seconds: int) -> "Series":
        """The first price in each span of `bar_seconds`, which no later price can displace."""
        first = np.diff(self.known_at // bar_seconds, prepend=-1) != 0
        return self.take(first)._replace(bar_seconds=bar_seconds)

    def plausible(self) -> "Series":
        """Without any price that is ten times, or a tenth of, the median of the three before it.

        The test looks only backwards, so live play and replay agree. A real collapse passes after two bars.
        """
        padded = np.concatenate([self.prices[:1].repeat(3), self.prices])
        a, b, c = padded[:-3], padded[1:-2], padded[2:-1]
        ratio = self.prices / np.clip(c, np.minimum(a, b), np.maximum(a, b))
        return self.take((ratio < ABSURD_FACTOR) & (ratio > 1 / ABSURD_FACTOR))


def in_range(prices: Floats) -> Flags:
    """Which numbers can be a price in dollars at all."""
    return (prices >= LOWEST_PRICE) & (prices <= HIGHEST_PRICE)


def tidy(known_at: Ints, prices: Floats, bar_seconds: int) -> Series:
    """Rows in any order as a series. Impossible prices are dropped; of rows with one time, the first is kept."""
    usable = in_range(prices)
    times, rows = np.unique(known_at[usable], return_index=True)
    return Series(times, prices[usable][rows], bar_seconds)


def join(parts: Sequence[Series]) -> Series:
    """Series of one bar length as one. Where they overlap, the earlier in `parts` wins."""
    if len(parts) == 1:
        return parts[0]
    known_at = np.concatenate([part.known_at for part in parts])
    return tidy(known_at, np.concatenate([part.prices for part in parts]), parts[0].bar_seconds)


def context_bar(round_seconds: int) -> int:
    """The bar that a brain sees: the longest usual one that fits four times in a round, from a minute to an hour."""
    return max((bar for bar in CONTEXT_BARS if 4 * bar <= round_seconds), default=MINUTE)
