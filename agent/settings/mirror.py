"""An agent's `mirror` table."""

from agent.settings.base import Section


class MirrorSettings(Section):
    pass
