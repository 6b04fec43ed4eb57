"""The features of `AssetView`, for any number of contexts at once."""

import numpy as np

from agent.market.series import Floats, Ints


def features(closes: Floats, last: Ints, context: int) -> Floats:
    """Price, trend, move, volatility, stretch and breakout: a row for each context that ends at an index in `last`.

    Each sum runs across one context, oldest close first. A running total over the history, or numpy's pairwise `sum`,
    would make the last bits depend on prices outside the context, or on how many contexts are asked for.
    """
    price, first = closes[last], closes[last - (context - 1)]
    offsets, offset_squares, returns, return_squares = np.zeros((4, len(last)))
    previous = highest = first
    for age in range(context - 2, -1, -1):
        close = closes[last - age]
        # Offsets from the first close keep the variance exact for a flat price, however large it is.
        offset, bar_return = close - first, close / previous - 1
        offsets += offset
        offset_squares += offset * offset
        returns += bar_return
        return_squares += bar_return * bar_return
        highest, previous = np.maximum(highest, previous), close
    spread = _deviation(offsets, offset_squares, context)
    stretch = np.divide(price - first - offsets / context, spread, out=np.zeros_like(price), where=spread > 0)
    move = price / closes[last - context // 4] - 1
    volatility = _deviation(returns, return_squares, context - 1)
    return np.column_stack([price, price / first - 1, move, volatility, stretch, price / highest - 1])


def _deviation(total: Floats, squares: Floats, count: int) -> Floats:
    mean = total / count
    return np.sqrt(np.maximum(squares / count - mean * mean, 0))
