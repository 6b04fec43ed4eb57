"""One `[[agents]]` entry."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from agent.ledger import Rails
from agent.settings.base import EnvName, Section
from agent.settings.brain import BrainSettings
from agent.settings.mirror import MirrorSettings
from agent.settings.review import ParamSettings, ReviewSettings
from agent.text import one_line
from agent.units import BPS

MAX_NAME_BYTES = 64
ANY_ASSET = "any"
_RESERVED = re.compile(r"cash|buy and hold|coin flip|announcer|index|.* \(twin\)|.* #\d+", re.IGNORECASE)


def is_reserved(name: str) -> bool:
    """Baselines, twins, the announcer, the index, and the form that tells apart two agents with one name."""
    return _RESERVED.fullmatch(name) is not None


def _name(given: str) -> str:
    name = " ".join(given.split())
    if not 0 < len(name.encode()) <= MAX_NAME_BYTES or one_line(name) != name:
        raise ValueError(f"a name is one line of 1 to {MAX_NAME_BYTES} bytes")
    if is_reserved(name):
        raise ValueError("the board uses that name for something else")
    return name


def _slug(value: object) -> object:
    return "-".join(value.lower().replace("_", " ").split()) if isinstance(value, str) else value


Strategy = Annotated[Literal["momentum", "breakout", "volatility", "steady", "mean-reversion"], BeforeValidator(_slug)]


class AgentSettings(Section):
    name: Annotated[str, AfterValidator(_name)]
    strategy: Strategy = "momentum"
    home: str | None = None
    """The asset that it looks at first. By default its strategy's; with "any" it ranks them all."""
    persona: str = Field(default="", max_length=2_000)
    avatar: str = Field(default="", max_length=8)
    brain: BrainSettings = BrainSettings()
    max_leg_bps: int = Field(default=BPS, ge=1, le=BPS)
    max_daily_loss_bps: int = Field(default=2_000, ge=1, le=BPS)
    params: ParamSettings = ParamSettings()
    review: ReviewSettings | None = None
    mirror: MirrorSettings | None = None
    key_env: EnvName | None = None
    """The variable that holds its trader key on a public chain. By default METTLE_TRADER_KEY."""

    @property
    def rails(self) -> Rails:
        return Rails(self.max_leg_bps, self.max_daily_loss_bps)

    @model_validator(mode="after")
    def _starts_within_its_bounds(self) -> Self:
        if self.review is not None:
            self.review.check_start(self.params)
        return self
