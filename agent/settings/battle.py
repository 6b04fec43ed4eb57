"""The whole of `battle.toml`."""

from math import ceil
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from agent.settings.agent import ANY_ASSET, AgentSettings
from agent.settings.arena import ArenaSettings
from agent.settings.base import Duration, Section
from agent.settings.brain import BrainSettings
from agent.settings.market import MarketSettings
from agent.settings.network import NetworkSettings
from agent.units import MINUTE, YEAR

MAX_AGENTS = 1_000
_BRAIN_PLUMBING = {"base_url", "api_key_env", "budget_usd", "daily_budget_usd"}


class BattleSettings(Section):
    """With the preset already applied: see `load.load_settings`."""

    preset: str
    round: Annotated[Duration, Field(ge=MINUTE, le=YEAR)]
    duration: Annotated[Duration, Field(gt=0)] | None = None
    seed: int = Field(default=1, ge=0, lt=2**32)
    agents: tuple[AgentSettings, ...] = Field(min_length=1, max_length=MAX_AGENTS)
    arena: ArenaSettings = ArenaSettings()
    market: MarketSettings = MarketSettings()
    network: NetworkSettings = NetworkSettings()
    announcer: BrainSettings = BrainSettings()

    @model_validator(mode="after")
    def _agents_fit(self) -> Self:
        homes = [*(asset.symbol for asset in self.market.assets), ANY_ASSET]
        names: set[str] = set()
        for agent in self.agents:
            if agent.name.casefold() in names:
                raise ValueError(f"two agents are named {agent.name}")
            names.add(agent.name.casefold())
            if agent.home is not None and agent.home not in homes:
                raise ValueError(f"the home of {agent.name} must be one of {', '.join(homes)}")
        if self.announcer.provider == "python":
            raise ValueError('the announcer takes a model, or "rules"')
        return self

    @property
    def uses_models(self) -> bool:
        return any(agent.brain.uses_model for agent in self.agents)

    def duration_rounds(self, round_seconds: int) -> int | None:
        """A round that the duration ends in is played out."""
        return self.duration and ceil(self.duration / round_seconds)

    def essentials(self) -> dict[str, Any]:
        """What a resumed battle must keep to be the same battle. Addresses, keys and budgets may change."""
        agent = {"brain": _BRAIN_PLUMBING, "key_env": True, "mirror": True}
        kept = {"round": True, "seed": True, "agents": True, "arena": True, "market": {"assets", "context"}}
        left_out = {"agents": {"__all__": agent}, "arena": {"listed"}}
        return self.model_dump(mode="json", include=kept, exclude=left_out)  # type: ignore[arg-type]
