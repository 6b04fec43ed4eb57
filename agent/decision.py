"""What an agent proposes, and what becomes of it."""

import json
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

MAX_LEGS = 4


class Leg(NamedTuple):
    asset: str
    size_bps: int


Legs = tuple[Leg, ...]
"""A whole position. No legs means cash."""


class Source(StrEnum):
    """Who produced a decision or a review."""

    RULE = "rule"
    MODEL = "model"
    CUSTOM = "custom"


class Status(StrEnum):
    """`decided`, `held`, or the reason that a decision came to nothing."""

    DECIDED = "decided"
    HELD = "held"
    # The brain answered soundly, and risk turned the answer into cash.
    LOW_CONVICTION = "low_conviction"
    COOLDOWN = "cooldown"
    # No sound answer. Nothing is sealed, so the chain never shows a failure as a choice.
    UNKNOWN_ASSET = "unknown_asset"
    MALFORMED = "malformed"
    AMBIGUOUS = "ambiguous"
    CUT_OFF = "cut_off"
    NOT_FINITE = "not_finite"
    OVERSIZED = "oversized"
    REFUSED = "refused"
    TIMED_OUT = "timed_out"
    RATE_LIMITED = "rate_limited"
    PROVIDER_ERROR = "provider_error"
    BUDGET_SPENT = "budget_spent"
    BRAIN_ERROR = "brain_error"
    NO_PRICE = "no_price"
    # A sound answer that the chain did not trade.
    NOT_SEALED = "not_sealed"
    VOID = "void"
    DAILY_LOSS_RAIL = "daily_loss_rail"


SEALABLE = frozenset({Status.DECIDED, Status.HELD, Status.LOW_CONVICTION, Status.COOLDOWN})


class ModelCall(NamedTuple):
    """One call to a model, failed or not. `status` is DECIDED when `reply` is a complete answer."""

    model: str
    prompt: str
    prompt_hash: str
    reply: str
    status: Status
    error: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: Decimal = Decimal(0)
    reused: bool = False
    """The reply came from the store. It counts against the agent's result as the first one did, but costs no money."""


class Proposal(NamedTuple):
    """A brain's answer, before risk. A failure has no legs, and its rationale names the cause."""

    legs: Legs
    conviction: float
    rationale: str
    status: Status = Status.DECIDED
    call: ModelCall | None = None


def rationale_payload(rationale: str, model: str, prompt_hash: str, param_version: int) -> bytes:
    """The bytes whose keccak-256 is sealed on-chain: compact JSON with sorted keys, in UTF-8."""
    words = {"model": model, "paramVersion": param_version, "promptHash": prompt_hash, "rationale": rationale}
    return json.dumps(words, ensure_ascii=False, separators=(",", ":")).encode()


def rationale_hash(rationale: str, model: str, prompt_hash: str, param_version: int) -> bytes:
    from eth_hash.auto import keccak

    return keccak(rationale_payload(rationale, model, prompt_hash, param_version))


def format_legs(legs: Legs) -> str:
    return ", ".join(f"{leg.asset} {leg.size_bps / 100:g}%" for leg in legs) or "cash"
