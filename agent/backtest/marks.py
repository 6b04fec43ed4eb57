"""What becomes of each boundary, and when, as the keeper of a battle would have it."""

from collections.abc import Iterator
from itertools import count
from math import ceil

from agent.ledger import Boundary, Prices
from agent.ledger.timing import skip_delay
from agent.market.base import Market, NoPriceError


def settlements(market: Market, last: int) -> Iterator[tuple[int, Prices, Boundary, int]]:
    """Each boundary from 1 to `last`, its prices and its state, and the round in which it can first be settled.

    A boundary with no price is skipped once its delay has passed and a later one is marked, and takes that mark.
    """
    round_seconds, marked = market.grid.round_seconds, Boundary.MARKED
    delay_rounds = ceil(skip_delay(round_seconds) / round_seconds)
    unsettled, held_until = 1, 0
    for boundary in count(1) if market.last_boundary is None else range(1, market.last_boundary + 1):
        try:
            _, prices = market.mark(boundary)
        except NoPriceError:
            continue
        if unsettled < boundary:
            held_until = boundary - 1 + delay_rounds
            for skipped in range(unsettled, min(boundary, last + 1)):
                yield skipped, prices, Boundary.SKIPPED, held_until
        if boundary <= last:
            yield boundary, prices, marked, boundary if boundary > held_until else held_until
        if boundary >= last:
            return
        unsettled = boundary + 1
