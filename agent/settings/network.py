"""The `[network]` table."""

from agent.settings.base import Section


class NetworkSettings(Section):
    confirmations: int = 0
