"""Turns a proposal into legs that may be sealed, and says what it changed."""

from collections.abc import Container
from typing import NamedTuple

from agent.decision import MAX_LEGS, Leg, Legs, Proposal, Status
from agent.units import BPS

MIN_CONVICTION = 0.45
SIZE_AT_FLOOR_BPS = 2_500
TRADE_UNIT_BPS = 300
"""One unit of `trade_amount`."""


class Limits(NamedTuple):
    assets: Container[str]
    max_leg_bps: int = BPS
    max_positions: int = MAX_LEGS
    trade_amount: float | None = None
    """Each leg's fixed size, in units of 3% of the book. None sizes by conviction."""


class Verdict(NamedTuple):
    legs: Legs
    status: Status
    adjustments: tuple[str, ...] = ()


CASH = Verdict((), Status.DECIDED)


def check(proposal: Proposal, limits: Limits, cooling: Container[str] = ()) -> Verdict:
    """Apply the limits. `cooling` holds the assets that the agent left too recently to enter again."""
    if proposal.status is not Status.DECIDED:
        return Verdict((), proposal.status)
    asked = _merged(proposal.legs)
    if not asked:
        return CASH
    for asset in asked:
        if asset not in limits.assets:
            return Verdict((), Status.UNKNOWN_ASSET, (f"{asset} is not traded here: cash",))
    if not proposal.conviction >= MIN_CONVICTION:
        return Verdict((), Status.LOW_CONVICTION, (f"conviction {proposal.conviction:g} is under 0.45: cash",))

    adjustments: list[str] = []
    if cooling or len(asked) > limits.max_positions:
        asked = _allowed(asked, limits.max_positions, cooling, adjustments)
        if not asked:
            return Verdict((), Status.COOLDOWN, tuple(adjustments))
    legs = _sized(asked, proposal.conviction, limits, adjustments)
    return Verdict(legs, Status.DECIDED, tuple(adjustments))


def _merged(legs: Legs) -> dict[str, int]:
    asked: dict[str, int] = {}
    for asset, size_bps in legs:
        if size_bps > 0:
            asked[asset] = asked.get(asset, 0) + size_bps
    return asked


def _allowed(asked: dict[str, int], most: int, cooling: Container[str], adjustments: list[str]) -> dict[str, int]:
    allowed: dict[str, int] = {}
    for asset in sorted(asked, key=lambda asset: -asked[asset]):
        if asset in cooling:
            adjustments.append(f"{asset} dropped: still in its cooldown")
        elif len(allowed) == most:
            adjustments.append(f"{asset} dropped: over the limit of {most} positions")
        else:
            allowed[asset] = asked[asset]
    return allowed


def _sized(asked: dict[str, int], conviction: float, limits: Limits, adjustments: list[str]) -> Legs:
    if limits.trade_amount is None:
        above_floor = (min(conviction, 1.0) - MIN_CONVICTION) / (1 - MIN_CONVICTION)
        total, parts = round(SIZE_AT_FLOOR_BPS + (BPS - SIZE_AT_FLOOR_BPS) * above_floor), sum(asked.values())
        fixed, policy = 0, "conviction"
    else:
        total = parts = 0
        fixed, policy = min(round(limits.trade_amount * TRADE_UNIT_BPS), BPS // len(asked)), "trade_amount"
    legs = []
    for asset, asked_bps in asked.items():
        size_bps = total * asked_bps // parts if parts else fixed
        if size_bps != asked_bps:
            adjustments.append(f"{asset} sized by {policy}: {asked_bps} to {size_bps} bps")
        if size_bps > limits.max_leg_bps:
            adjustments.append(f"{asset} capped by the size rail: {size_bps} to {limits.max_leg_bps} bps")
            size_bps = limits.max_leg_bps
        if size_bps:
            legs.append(Leg(asset, size_bps))
    return tuple(legs)
