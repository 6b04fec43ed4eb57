"""One vault's books. Mirrors `src/StrategyVault.sol` and the arithmetic of `src/Market.sol`."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from agent.decision import Legs
from agent.ledger.evidence import Evidence, divide, floor_squared
from agent.units import BPS, DAY, PRICE_SCALE, WAD, Grid

STAKE_USD = 10 * WAD
MAX_SHARE_PRICE = 2**112 - 1
ONE_PERCENT = WAD // 100

Prices = Mapping[str, int]
"""A mark: each asset's price in units of `PRICE_SCALE`."""


class Boundary(IntEnum):
    """What became of a boundary, numbered as in the Market."""

    PENDING = 0
    MARKED = 1
    SKIPPED = 2
    """Priced by the next real mark."""
    HALTED = 3
    """Priced by the last real mark."""


class Outcome(IntEnum):
    """What became of a round's decision, numbered as in the vault."""

    NONE = 0
    SEALED = 1
    TRADED = 2
    RAILED = 3
    VOID = 4


class Rails(NamedTuple):
    max_leg_bps: int = BPS
    max_daily_loss_bps: int = BPS


class Epoch(NamedTuple):
    """A round that has been settled."""

    round: int
    return_wad: int
    score: int | None
    """None when no decision was sealed and the round only paid the fee for leaving a position."""


class Crossing(NamedTuple):
    """What happened to a vault at one boundary, and how it enters the next round. The defaults are a new vault's."""

    share_price: int = WAD
    supply: int = STAKE_USD
    legs: Legs = ()
    closed: Epoch | None = None
    outcome: Outcome = Outcome.NONE
    minted_shares: int = 0
    paid_usd: int = 0
    turnover_bps: int = 0
    fee_usd: int = 0

    def jumped(self) -> "Crossing":
        """The next boundary, for a vault that has nothing to do there."""
        return Crossing(self.share_price, self.supply, self.legs)


# Backtests cross millions of boundaries. Looking up an enum's member, or calling a named tuple's constructor, costs
# as much as the arithmetic does.
_MARKED, _SKIPPED = Boundary.MARKED, Boundary.SKIPPED
_NONE, _TRADED = Outcome.NONE, Outcome.TRADED
_new = tuple.__new__


def return_between(opening_price: int, closing_price: int) -> int:
    return closing_price * WAD // opening_price - WAD if opening_price else 0


def score_of(return_wad: int) -> int:
    """50 plus the return in whole percents, clamped to 0..100."""
    score = 50 + divide(return_wad, ONE_PERCENT)
    return 0 if score < 0 else 100 if score > 100 else score


def turnover_bps(held: Legs, wanted: Legs) -> int:
    """The agent's own change of weights, which is all that the fee falls on."""
    sizes = dict(held)
    changed = 0
    for asset, size_bps in wanted:
        changed += abs(size_bps - sizes.pop(asset, 0))
    return changed + sum(sizes.values())


class Vault:
    """A vault from its launch. Call `cross` at each boundary, in order; idle ones may be left out."""

    __slots__ = (
        "day", "day_open_price", "epoch_decided", "epoch_round", "evidence", "fee_bps", "grid", "holdings", "legs",
        "managed_usd", "open_price", "rails", "supply", "tradable_usd",
    )  # fmt: skip

    def __init__(self, grid: Grid, fee_bps: int, rails: Rails, launch_round: int = 0) -> None:
        self.grid, self.fee_bps, self.rails = grid, fee_bps, rails
        self.managed_usd = self.tradable_usd = self.supply = STAKE_USD
        self.legs: Legs = ()
        self.holdings: list[tuple[str, int]] = []
        self.epoch_round = 0
        self.epoch_decided = False
        self.open_price = WAD
        self.day = 0
        self.day_open_price = 0
        self.evidence = Evidence(floor_squared(grid.round_seconds), through=launch_round + 1)

    def cross(
        self,
        boundary: int,
        prices: Prices,
        decision: Legs | None,
        deposit_usd: int = 0,
        redeem_shares: int = 0,
        state: Boundary = Boundary.MARKED,
    ) -> Crossing:
        """Settle the open round, fill the boundary's requests, and trade into `decision` (None: nothing was sealed).

        A vault in cash with no decision needs no mark, so `prices` and `state` are then ignored.
        """
        held = self.legs
        book = self.tradable_usd
        for asset, units in self.holdings:
            book += units * prices[asset] // PRICE_SCALE
        supply = self.supply
        share_price = book * WAD // supply
        if share_price > MAX_SHARE_PRICE:
            share_price = MAX_SHARE_PRICE
        carries = state is _SKIPPED and bool(held)
        closed = self._close(boundary, share_price) if self.epoch_round and not carries else None

        minted = paid = 0
        if deposit_usd or redeem_shares:
            minted = deposit_usd * supply // max(book, 1)
            paid = redeem_shares * book // supply
            self.supply = supply + minted - redeem_shares
            book += deposit_usd - paid
        self.managed_usd = book

        turnover = fee = 0
        if state is _MARKED and (held or decision is not None):
            outcome = self._start(boundary, share_price, decision)
            wanted = decision if decision and outcome is _TRADED else ()
            if wanted != held:
                turnover = turnover_bps(held, wanted)
                fee = -(-book * turnover * self.fee_bps // (BPS * BPS))
                book -= fee
        else:
            outcome = _NONE if decision is None else Outcome.VOID
            wanted = held if carries else ()

        cash, holdings = book, []
        for asset, size_bps in wanted:
            spend = book * size_bps // BPS
            holdings.append((asset, spend * PRICE_SCALE // prices[asset]))
            cash -= spend
        self.legs, self.holdings, self.tradable_usd = wanted, holdings, cash
        return _new(Crossing, (share_price, self.supply, wanted, closed, outcome, minted, paid, turnover, fee))

    def _close(self, boundary: int, share_price: int) -> Epoch:
        return_wad = 0 if share_price == self.open_price else return_between(self.open_price, share_price)
        evidence = self.evidence
        evidence.add(boundary, return_wad)
        score = None
        if self.epoch_decided:
            score = score_of(return_wad)
            evidence.decided += 1
            evidence.score_sum += score
        if self.legs:
            evidence.last_position_round = self.epoch_round
        closed = _new(Epoch, (self.epoch_round, return_wad, score))
        self.epoch_round = 0
        return closed

    def _start(self, boundary: int, share_price: int, decision: Legs | None) -> Outcome:
        day = (self.grid.genesis + boundary * self.grid.round_seconds) // DAY
        tripped = (
            share_price < self.day_open_price
            and (day == self.day or bool(self.legs))
            and share_price * BPS < self.day_open_price * (BPS - self.rails.max_daily_loss_bps)
        )
        if day != self.day:
            self.day, self.day_open_price = day, share_price
        self.epoch_round, self.epoch_decided, self.open_price = boundary, decision is not None, share_price
        if decision is None:
            return _NONE
        return Outcome.RAILED if tripped and decision else _TRADED
