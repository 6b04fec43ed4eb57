"""One `[[agents]]` entry."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from agent.settings.base import EnvName, Section
from agent.settings.brain import BrainSettings
from agent.settings.mirror import MirrorSettings
from agent.settings.review import ParamSettings, ReviewSettings
from agent.text import one_line
from agent.units import BPS

MAX_NAME_BYTES = 64


def _name(name: str) -> str:
    if not 0 < len(name.encode()) <= MAX_NAME_BYTES or one_line(name) != name:
        raise ValueError(f"a name is one line of 1 to {MAX_NAME_BYTES} bytes")
    return name


def _slug(value: object) -> object:
    return "-".join(value.lower().replace("_", " ").split()) if isinstance(value, str) else value


Strategy = Annotated[Literal["momentum", "breakout", "volatility", "steady", "mean-reversion"], BeforeValidator(_slug)]


class AgentSettings(Section):
    name: Annotated[str, AfterValidator(_name)]
    strategy: Strategy = "momentum"
    home: str | None = None
    """The asset that it looks at first. By default, its strategy's."""
    persona: str = Field(default="", max_length=2_000)
    avatar: str = Field(default="", max_length=8)
    brain: BrainSettings = BrainSettings()
    max_leg_bps: int = Field(default=BPS, ge=1, le=BPS)
    max_daily_loss_bps: int = Field(default=2_000, ge=1, le=BPS)
    params: ParamSettings = ParamSettings()
    review: ReviewSettings | None = None
    mirror: MirrorSettings | None = None
    key_env: EnvName | None = None
    """The variable that holds its trader key on a public chain. By default it trades with the operator's."""
