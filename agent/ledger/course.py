"""What `Vault.cross` and `judge` come to over a run of plain boundaries, several times faster. A backtest needs that.

A boundary is plain when it is marked, nobody deposits or redeems, and a decision of at most one leg is sealed for it
and for the one before. A property test holds all of this equal, to the unit, to crossing them one at a time.
"""

from array import array
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from agent.decision import Leg, Legs
from agent.ledger.evidence import DECAY, DECAY_SQUARED, MAX_RETURN, Evidence
from agent.ledger.index import Gates, judge
from agent.ledger.vault import MAX_SHARE_PRICE, ONE_PERCENT, Vault, score_of
from agent.units import BPS, DAY, PRICE_SCALE, WAD

_NO_LEG = (Leg("", 0),)
_BPS_SQUARED = BPS * BPS

Choose = Callable[[int, Legs], Legs]
"""The decision for a boundary, given its place in the run and what the vault holds on reaching it."""


class Course(NamedTuple):
    """A run of boundaries, with an entry in each column for each of them."""

    first: int
    share_prices: list[int]
    returns_wad: list[int]
    scores: list[int]
    """With `returns_wad`, of the round that ends there."""
    invested_bps: Sequence[int]
    turnover_bps: Sequence[int]
    """With `invested_bps`, of the round that starts there."""


def follow(
    vault: Vault, first: int, prices: Mapping[str, Sequence[int]], cues: Sequence[object], choose: Choose
) -> Course:
    """Cross a plain boundary for each cue, from `first`. The vault's evidence is left for `weigh`.

    `choose` is not asked again while the cue and the position stay as they were.
    """
    if vault.epoch_round != first - 1 or not vault.epoch_decided or len(vault.legs) > 1:
        raise ValueError(f"boundary {first} is not plain")
    held, cash, book, supply = vault.legs, vault.tradable_usd, -1, vault.supply
    ((asset, size_bps),), fee_bps = held or _NO_LEG, vault.fee_bps
    marks, units = (prices[asset], vault.holdings[0][1]) if held else ((), 0)
    share_price, day, day_open_price = vault.open_price, vault.day, vault.day_open_price
    kept_bps, round_seconds = BPS - vault.rails.max_daily_loss_bps, vault.grid.round_seconds
    floor, opened_at = -(-day_open_price * kept_bps // BPS), vault.grid.boundary(first)
    next_day = -((opened_at - (day + 1) * DAY) // round_seconds)
    asked: object = None
    decision = held
    count = len(cues)
    share_prices, returns, scores = [0] * count, [0] * count, [50] * count
    invested, turnovers = array("h", [0]) * count, array("h", [0]) * count

    for place, cue in enumerate(cues):
        worth = cash + units * marks[place] // PRICE_SCALE if held else cash
        if worth != book:
            opening, share_price = share_price, worth * WAD // supply
            if share_price > MAX_SHARE_PRICE:
                share_price = MAX_SHARE_PRICE
            returns[place] = gain = share_price * WAD // opening - WAD if opening else 0
            if abs(gain) >= ONE_PERCENT:
                scores[place] = score_of(gain)
            book = worth
        share_prices[place] = share_price

        if cue != asked:
            decision, asked = choose(place, held), cue
        wanted = () if share_price < floor and (held or place < next_day) else decision
        if place >= next_day:
            day, day_open_price = (opened_at + place * round_seconds) // DAY, share_price
            floor, next_day = -(-share_price * kept_bps // BPS), -((opened_at - (day + 1) * DAY) // round_seconds)

        if wanted is not held and wanted != held:
            sold, sold_bps = asset, size_bps
            ((asset, size_bps),) = wanted or _NO_LEG
            turnovers[place] = turnover = abs(size_bps - sold_bps) if asset == sold else size_bps + sold_bps
            cash = worth = book + book * (-turnover * fee_bps) // _BPS_SQUARED
            held, marks, asked = wanted, prices[asset] if wanted else (), None
        if held:
            spend = worth if size_bps == BPS else worth * size_bps // BPS
            units, cash, invested[place] = spend * PRICE_SCALE // marks[place], worth - spend, size_bps

    vault.legs, vault.holdings = held, [(asset, units)] if held else []
    vault.managed_usd, vault.tradable_usd = book, cash
    vault.epoch_round, vault.open_price = first + count - 1, share_price
    vault.day, vault.day_open_price = day, day_open_price
    return Course(first, share_prices, returns, scores, invested, turnovers)


def weigh(evidence: Evidence, course: Course, was_invested: bool, gates: Gates) -> list[int]:
    """Add a course to its vault's evidence, and return the vault's weight at each boundary.

    `was_invested` is whether the vault held anything as the course began.
    """
    s, q = evidence.at(course.first - 1)
    floor, decided = evidence.floor_squared, evidence.decided
    score_sums = list(accumulate(course.scores, initial=evidence.score_sum))
    invested = [was_invested, *course.invested_bps]
    last_position = evidence.last_position_round - course.first + 1
    weights, last = [0] * len(course.scores), len(course.scores) - 1

    for place, x in enumerate(course.returns_wad):
        s = s * DECAY // WAD if s >= 0 else -(-s * DECAY // WAD)
        square = floor
        if x:
            x = x if x < MAX_RETURN else MAX_RETURN
            s, square = s + x, x * x // WAD
        q = q * DECAY_SQUARED // WAD + (square if square > floor else floor)
        if invested[place]:
            last_position = place
        # Evidence that is no stronger than this earns no weight, so there is no need to judge it.
        if (s > 0 and s * s > q * WAD) or place == last:
            boundary = course.first + place
            evidence.s, evidence.q, evidence.through = s, q, boundary
            evidence.decided, evidence.score_sum = decided + place + 1, score_sums[place + 1]
            evidence.last_position_round = course.first + last_position - 1
            weights[place] = judge(evidence, boundary, gates, course.share_prices[place])[0]
    return weights
