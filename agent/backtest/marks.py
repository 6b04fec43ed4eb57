"""What becomes of each boundary, and when, as the keeper of a battle would have it."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from agent.ledger import Boundary, Prices
from agent.ledger.timing import skip_delay
from agent.market.base import Market, NoPriceError, Span


class Settlement(NamedTuple):
    boundary: int
    prices: Prices
    state: Boundary
    round: int
    """The round in which it can first be settled."""


def settlements(market: Market, last: int) -> Iterator[Settlement | Span]:
    """The boundaries from 1 to `last`, in order. Those in a span are each settled on time, and open a round.

    A boundary with no price is skipped once its delay has passed and a later one is marked, and takes that mark.
    """
    round_seconds = market.grid.round_seconds
    delay_rounds = ceil(skip_delay(round_seconds) / round_seconds)
    boundary, unsettled, held_until = 0, 1, 0
    while unsettled <= last and boundary != market.last_boundary:
        boundary += 1
        try:
            _, prices = market.mark(boundary)
        except NoPriceError:
            continue
        if unsettled < boundary:
            held_until = boundary - 1 + delay_rounds
            for skipped in range(unsettled, min(boundary, last + 1)):
                yield Settlement(skipped, prices, Boundary.SKIPPED, held_until)
        if boundary <= last:
            yield Settlement(boundary, prices, Boundary.MARKED, max(boundary, held_until))
        if boundary >= held_until and (span := market.span(boundary, last - 1)):
            yield span
            boundary = span.rounds[-1]
        unsettled = boundary + 1
