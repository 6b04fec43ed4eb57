"""The mirror's account of its wallet, and the orders that would bring it to an agent's legs."""

from collections.abc import Mapping
from decimal import ROUND_DOWN, ROUND_UP, Decimal
from enum import StrEnum
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from agent.store.orders import OrderRow
from agent.units import BPS, WAD

SMALLEST_ORDER_USD = 1
_CENT = Decimal("0.01")
_UNIT = Decimal("1e-8")
"""The finest amount of a token that is traded. Wrapped bitcoin has no more decimals."""
_CASH_UNIT = Decimal("1e-6")


class State(StrEnum):
    DRY_RUN = "dry_run"
    SENDING = "sending"
    """Saved before it leaves. Found after a restart, it becomes unknown."""
    SUBMITTED = "submitted"
    FILLED = "filled"
    FAILED = "failed"
    """Known not to have traded."""
    RATE_LIMITED = "rate_limited"
    UNKNOWN = "unknown"
    """It may have traded, so it is never sent again."""


class Order(BaseModel):
    round: int
    asset: str
    side: Literal["buy", "sell"]
    size_bps: int
    """The leg that is held once it fills."""
    spend: Decimal
    """Dollars for a buy, tokens for a sale."""
    worth: Decimal
    """What `spend` buys at the round's mark: tokens for a buy, dollars for a sale."""
    least: Decimal
    """`worth`, less the slippage that is allowed."""
    wall_at: int
    state: State = State.SENDING
    key: str = Field(default_factory=lambda: str(uuid4()))
    job_id: str | None = None
    note: str = ""

    def row(self) -> OrderRow:
        amount_usd = int((self.spend if self.side == "buy" else self.worth) * WAD)
        detail = self.model_dump(mode="json", exclude={"round", "asset", "state", "wall_at"})
        return OrderRow(self.round, self.asset, self.state, amount_usd, detail, self.wall_at)


class Holding(BaseModel):
    size_bps: int = 0
    units: Decimal = Decimal(0)
    ordered_round: int = 0
    retry_at: int = 0
    open_order: Order | None = None
    """An order whose outcome is not known. While there is one, the asset is not traded."""


class Wallet(BaseModel):
    """Only what the mirror itself bought and sold. Whatever else is in the real wallet is left alone."""

    cash_usd: Decimal
    """The cap, less what was spent or may have been, plus what sales brought in."""
    holdings: dict[str, Holding] = Field(default_factory=dict)
    round: int = 0
    paused_until: int = 0

    def open(self, order: Order) -> None:
        holding = self.holdings.setdefault(order.asset, Holding())
        holding.open_order, holding.ordered_round, self.round = order, order.round, order.round
        if order.side == "buy":
            self.cash_usd -= order.spend

    def fill(self, order: Order, received: Decimal) -> None:
        holding = self.holdings[order.asset]
        holding.open_order, holding.size_bps = None, order.size_bps
        if order.side == "buy":
            holding.units += received.quantize(_UNIT, ROUND_DOWN)
        else:
            holding.units -= order.spend
            self.cash_usd += received

    def release(self, order: Order, retry_at: int) -> None:
        """Undo `open`, for an order that is known not to have traded."""
        holding = self.holdings[order.asset]
        holding.open_order, holding.retry_at = None, retry_at
        if order.side == "buy":
            self.cash_usd += order.spend

    def changes(self, round_: int, sizes_bps: Mapping[str, int], now: int) -> list[str]:
        """The assets that need an order and may have one. Sales come first, because they pay for the buys."""
        shifts = {}
        for asset in {*self.holdings, *sizes_bps}:
            holding = self.holdings.get(asset) or Holding()
            if holding.open_order is None and holding.ordered_round < round_ and holding.retry_at <= now:
                shifts[asset] = sizes_bps.get(asset, 0) - holding.size_bps
        return sorted((asset for asset in shifts if shifts[asset]), key=lambda asset: (shifts[asset] > 0, asset))

    def plan(
        self, round_: int, asset: str, size_bps: int, price: Decimal, cap_usd: Decimal, slippage_bps: int, now: int
    ) -> Order | None:
        """The order that moves a leg to `size_bps`. None if it would be dust, unless it closes the leg."""
        holding = self.holdings.get(asset) or Holding()
        buying = size_bps > holding.size_bps
        if buying:
            spend = min(cap_usd * (size_bps - holding.size_bps) / BPS, self.cash_usd).quantize(_CENT, ROUND_DOWN)
            worth, step = spend / price, _UNIT
        else:
            spend = (holding.units * (holding.size_bps - size_bps) / holding.size_bps).quantize(_UNIT, ROUND_DOWN)
            worth, step = spend * price, _CASH_UNIT
        if size_bps and (spend if buying else worth) < SMALLEST_ORDER_USD:
            return None
        return Order(
            round=round_,
            asset=asset,
            side="buy" if buying else "sell",
            size_bps=size_bps,
            spend=spend,
            worth=worth.quantize(step, ROUND_DOWN),
            least=(worth * (BPS - slippage_bps) / BPS).quantize(step, ROUND_UP),
            wall_at=now,
        )
