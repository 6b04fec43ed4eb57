"""How the pages write what `agent.stats` has no words for."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from agent.decision import SEALABLE, Status
from agent.store.reader import Row
from agent.text import count
from agent.units import DAY, HOUR, MINUTE, PRICE_SCALE, WAD, format_duration

MODES = {
    "simulated": "Made-up prices on a virtual clock.",
    "replay": "Past prices on a virtual clock.",
    "live": "Real prices on the wall clock.",
}
REVIEWS = {
    "changed": "Rewritten",
    "unchanged": "Left unchanged",
    "commented": "Comment",
    "held": "Review failed",
    "kept": "Trial passed",
    "rolled_back": "Rolled back",
}
_STATUSES = {
    Status.DECIDED: "Decided",
    Status.HELD: "Held",
    Status.LOW_CONVICTION: "Low conviction",
    Status.COOLDOWN: "Cooldown",
    Status.NOT_SEALED: "Not sealed in time",
    Status.VOID: "Void: no price",
    Status.DAILY_LOSS_RAIL: "Stopped by the daily-loss rail",
}
_PARAMETERS = {
    "trade_amount": "Trade amount",
    "max_positions": "Max positions",
    "cooldown_hours": "Cooldown",
    "interval_ms": "Decides every",
}


class Parameter(NamedTuple):
    name: str
    value: str
    was: str = ""
    arrow: str = ""


def status(decision: Row) -> str:
    return _STATUSES.get(decision["status"]) or "Failed: " + str(decision["status"]).replace("_", " ")


def failed(decision: Row) -> bool:
    """There was no sound answer, so its rationale names the cause."""
    return decision["status"] not in _STATUSES


def came_to_nothing(decision: Row) -> bool:
    return decision["status"] not in SEALABLE


def parameters(review: Row) -> list[Parameter]:
    """Those in force after a review, with what it changed."""
    listed = []
    for key, name in _PARAMETERS.items():
        new, old = review["params"].get(key), review["previous"].get(key)
        if new is None:
            continue
        change = () if old in (new, None) else (_parameter(key, old), "↑" if new > old else "↓")
        listed.append(Parameter(name, _parameter(key, new), *change))
    return listed


def _parameter(key: str, value: float) -> str:
    if key == "interval_ms":
        return format_duration(round(value / 1000)) if value >= 1000 else "round"
    return f"{value:g}h" if key == "cooldown_hours" else f"{value:g}"


def when(time: int) -> str:
    moment = datetime.fromtimestamp(time, UTC)
    return f"{moment.day} {moment:%b %Y, %H:%M:%S} UTC"


def span(seconds: float) -> str:
    """In the largest unit of which there are two or more, rounded down: `90 seconds`, `3 hours`."""
    for unit, size in (("day", DAY), ("hour", HOUR), ("minute", MINUTE)):
        if seconds >= 2 * size:
            return count(int(seconds // size), unit)
    return count(int(seconds), "second")


def price(units: int | str) -> str:
    """A mark, to about six figures."""
    usd = Decimal(units) / PRICE_SCALE
    return f"${usd:,.{max(2, 5 - usd.adjusted())}f}"


def exact_price(units: int | str) -> str:
    return f"${(Decimal(units) / PRICE_SCALE).normalize():,f}"


def share_price(wad: int) -> str:
    return f"${Decimal(wad) / WAD:,.4f}"


def move(opening: Row | None, closing: Row | None, asset: str) -> float | None:
    """How an asset's price changed between two rows of `rounds`, as a fraction."""
    if opening and closing and asset in opening["prices"] and asset in closing["prices"]:
        return int(closing["prices"][asset]) / int(opening["prices"][asset]) - 1
    return None
