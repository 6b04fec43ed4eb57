"""The `[market]` table."""

from agent.settings.base import Section


class MarketSettings(Section):
    context: int = 24
