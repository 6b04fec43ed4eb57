"""Pure risk: what an agent may hold, how much, and how often it may change its mind."""

from agent.risk.check import Limits, Verdict, check
from agent.risk.tactics import Params, Tactics

__all__ = ["Limits", "Params", "Tactics", "Verdict", "check"]
