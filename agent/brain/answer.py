"""Checks an answer from a model or a user's class, strictly, and makes a proposal of it."""

from collections.abc import Collection
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, StrictStr, ValidationError

from agent.brain.reply import Number, ReplyError, extract_object
from agent.decision import Leg, Legs, Proposal, Status
from agent.text import redact, tidy
from agent.units import BPS

CASH = "CASH"
_MAX_LEGS_ASKED = 64


class _Leg(BaseModel):
    asset: StrictStr
    # Risk shares the book among the legs as they were asked, so asking for more than all of it is harmless.
    size_bps: Number | None = Field(None, ge=0, le=100 * BPS, validation_alias=AliasChoices("sizeBps", "size_bps"))
    side: object = Field(None, validation_alias=AliasChoices("side", "action", "direction"))


class _Answer(BaseModel):
    legs: list[_Leg] = Field(max_length=_MAX_LEGS_ASKED)
    conviction: Number = Field(ge=0, le=1)
    rationale: StrictStr = Field(validation_alias=AliasChoices("rationale", "reasoning", "reason"))


def read_reply(text: str, assets: Collection[str]) -> Proposal:
    """The proposal in a model's reply, or a failure that names the cause."""
    try:
        return read_answer(extract_object(text, ("legs", "asset")), assets)
    except ReplyError as error:
        return failure(error.status, str(error))


def read_answer(members: dict[str, Any], assets: Collection[str]) -> Proposal:
    """Accepts the form with `legs` and the one-leg form. Raises `ReplyError`."""
    if "legs" in members and "asset" in members:
        raise ReplyError(Status.AMBIGUOUS, "the answer has both legs and an asset")
    try:
        answer = _Answer.model_validate({"legs": [members], **members} if "asset" in members else members)
    except ValidationError as error:
        first = error.errors()[0]
        status = Status.NOT_FINITE if first["type"] == "finite_number" else Status.MALFORMED
        raise ReplyError(status, f"{first['loc'][-1]}: {first['msg']}") from None
    return Proposal(_legs(answer.legs, assets), answer.conviction, tidy(answer.rationale))


def _legs(asked: list[_Leg], assets: Collection[str]) -> Legs:
    spelled = {asset.casefold(): asset for asset in assets}
    legs = []
    for leg in asked:
        name = leg.asset.strip()
        if name.upper() == CASH:
            continue
        asset = name if name in assets else spelled.get(name.casefold())
        if asset is None:
            raise ReplyError(Status.UNKNOWN_ASSET, f"{redact(name)[:40]!r} is not traded here")
        if leg.size_bps is None or 0 < leg.size_bps < 1:
            raise ReplyError(Status.MALFORMED, f"{asset} has no sizeBps in basis points")
        if not leg.size_bps:
            continue
        if isinstance(leg.side, str) and leg.side.strip().lower() in ("sell", "short"):
            raise ReplyError(Status.AMBIGUOUS, f"the answer sells {asset}, but a leg is something to hold")
        legs.append(Leg(asset, round(leg.size_bps)))
    return tuple(legs)


def failure(status: Status, cause: str) -> Proposal:
    return Proposal((), 0.0, tidy(cause), status)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
