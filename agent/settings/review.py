"""An agent's `params` and `review` tables."""

from pydantic import Field

from agent.decision import MAX_LEGS
from agent.settings.base import Section


class ParamSettings(Section):
    trade_amount: float | None = Field(default=None, gt=0, le=33)
    cooldown_hours: float = Field(default=0, ge=0)
    max_positions: int = Field(default=MAX_LEGS, ge=1, le=MAX_LEGS)
    interval_ms: int = Field(default=0, ge=0)


class ReviewSettings(Section):
    pass
