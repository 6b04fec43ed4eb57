"""An agent's `params` and `review` tables."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from agent.decision import MAX_LEGS
from agent.risk import Params
from agent.settings.base import Duration, Section
from agent.units import HOUR, MINUTE, YEAR

TradeAmount = Annotated[float, Field(gt=0, le=33)]
CooldownHours = Annotated[float, Field(ge=0, le=100 * YEAR // HOUR)]
MaxPositions = Annotated[int, Field(ge=1, le=MAX_LEGS)]
IntervalMs = Annotated[int, Field(ge=0, le=100 * YEAR * 1000)]

Bounds = dict[str, tuple[float, float]]
"""The lowest and highest value of each parameter that a review may rewrite."""

Voice = Literal["plain", "dry", "loud"]


class ParamSettings(Section):
    trade_amount: TradeAmount | None = None
    cooldown_hours: CooldownHours = 0
    max_positions: MaxPositions = MAX_LEGS
    interval_ms: IntervalMs = 0

    def as_params(self) -> Params:
        return Params(self.trade_amount, self.cooldown_hours, self.max_positions, self.interval_ms)


class BoundSettings(Section):
    """`[lowest, highest]` for each parameter. One that is left out follows the round length."""

    trade_amount: tuple[TradeAmount, TradeAmount] | None = None
    cooldown_hours: tuple[CooldownHours, CooldownHours] | None = None
    max_positions: tuple[MaxPositions, MaxPositions] | None = None
    interval_ms: tuple[IntervalMs, IntervalMs] | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for name, (low, high) in self.given().items():
            if low > high:
                raise ValueError(f"write the bounds of {name} as [lowest, highest]")
        return self

    def given(self) -> Bounds:
        return {name: bound for name, bound in self if bound is not None}


class ReviewSettings(Section):
    every: Annotated[Duration, Field(ge=MINUTE)] | None = None
    """By default three rounds, and at least four hours."""
    offset: Duration = 0
    """Reviews fall at multiples of `every` since midnight UTC on 1 January 1970, plus this."""
    trial_rounds: int = Field(default=18, ge=5, le=100_000)
    """With fewer than five rounds, no run of losses can pass the test for a rollback."""
    timeout: Annotated[Duration, Field(ge=1, le=HOUR)] = 2 * MINUTE
    voice: Voice = "plain"
    """How the rule-based reviewer talks, and how boldly it moves. A model goes by the agent's persona."""
    bounds: BoundSettings = BoundSettings()

    def every_seconds(self, round_seconds: int) -> int:
        return self.every or max(3 * round_seconds, 4 * HOUR)

    def check_start(self, params: ParamSettings) -> None:
        """Raise `ValueError` unless the starting parameters lie within the bounds that were given."""
        for name, (low, high) in self.bounds.given().items():
            start = getattr(params, name)
            if start is None:
                raise ValueError(f"review.bounds.{name} needs a starting value in params.{name}")
            if not low <= start <= high:
                raise ValueError(f"params.{name} is {start:.12g}, outside review.bounds ({low:.12g} to {high:.12g})")

    def bounds_for(self, params: ParamSettings, round_seconds: int) -> Bounds:
        """Default bounds stretch to hold the start. An agent that sizes by conviction has no `trade_amount` to tune."""
        self.check_start(params)
        defaults: Bounds = {
            "trade_amount": (0.5, 5.0),
            "cooldown_hours": (0.0, max(16 * round_seconds / HOUR, 8.0)),
            "max_positions": (1, MAX_LEGS),
            "interval_ms": (0, max(8 * round_seconds, 10 * MINUTE) * 1000),
        }
        stretched = {
            name: (min(low, start), max(high, start))
            for name, (low, high) in defaults.items()
            if (start := getattr(params, name)) is not None
        }
        return stretched | self.bounds.given()
