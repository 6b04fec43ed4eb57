"""The `[arena]` table: what is fixed when the contracts are deployed."""

from pydantic import Field

from agent.settings.base import Section
from agent.units import DAY, MINUTE


class ArenaSettings(Section):
    fee_bps: int = Field(default=10, ge=0, le=100)
    capital_usd: int = Field(default=10_000, ge=100, le=1_000_000)
    """What each vault starts with, and what the cost of inference is measured against."""
    index_usd: int = Field(default=100_000, ge=100, le=1_000_000)
    min_epochs: int = Field(default=30, ge=1, le=100_000)
    min_score: int = Field(default=49, ge=0, le=100)


def seal_lead(round_seconds: int) -> int:
    """How long before its boundary a round closes to decisions. The Market derives the same; a test holds them equal."""
    return min(round_seconds // 12, MINUTE)


def mark_tolerance(round_seconds: int) -> int:
    """How long after its boundary a mark may have been observed."""
    return min(round_seconds // 4, 5 * MINUTE)


def skip_delay(round_seconds: int) -> int:
    return min(max(round_seconds, 10 * MINUTE), DAY)


def grace_period(round_seconds: int) -> int:
    return max(7 * DAY, 3 * round_seconds)
