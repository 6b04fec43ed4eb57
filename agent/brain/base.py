"""What a brain is given, and what it must be able to do."""

from typing import NamedTuple, Protocol

from agent.decision import Legs, ModelCall, Proposal, Source
from agent.market.base import Snapshot
from agent.units import Mode


class Profile(NamedTuple):
    """What stays the same for an agent from round to round. It holds nothing about any rival."""

    name: str
    persona: str
    strategy: str
    home: str | None
    mode: Mode
    round_seconds: int
    fee_bps: int
    max_leg_bps: int
    max_daily_loss_bps: int


class Situation(NamedTuple):
    """All that a brain may know when it decides a round."""

    profile: Profile
    round: int
    market: Snapshot
    position: Legs
    max_positions: int
    now: int
    """The battle's clock, which is virtual outside live play."""
    timeout_seconds: float
    """Wall-clock time left to answer."""


class Brain(Protocol):
    @property
    def source(self) -> Source: ...

    @property
    def label(self) -> str:
        """The name that is sealed with each decision: the model's, `rules:<strategy>` or the class's import path."""

    def decide(self, situation: Situation) -> Proposal: ...


class Prompt(NamedTuple):
    system: str
    user: str


class Model(Protocol):
    """An agent's language model, behind that agent's budget. Decisions, reviews and the announcer all use this."""

    @property
    def name(self) -> str: ...

    def ask(self, prompt: Prompt, *, now: int, timeout_seconds: float) -> ModelCall:
        """Make one call, and charge and record it. Never raises: the status names any failure."""
