"""An agent's `brain` table."""

from typing import Literal

from agent.settings.base import EnvName, Section


class BrainSettings(Section):
    provider: Literal["rules", "anthropic", "bankr", "openai", "python"] = "rules"
    model: str | None = None
    base_url: str | None = None
    api_key_env: EnvName | None = None
