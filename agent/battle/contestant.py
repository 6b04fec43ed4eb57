"""One agent at play: its brain, its risk and its learner. It knows neither the chain nor the store."""

from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from typing import TYPE_CHECKING, NamedTuple

from agent.brain.base import Brain, Model, Profile, Situation
from agent.brain.build import build_brain, build_model
from agent.brain.calls import CallLog, MemoryCalls
from agent.brain.rules import HOME
from agent.brain.think import think
from agent.decision import Legs, Proposal, Status
from agent.ledger import Rails
from agent.market.base import Market, NoPriceError, Snapshot
from agent.review import Archive, Learner, MemoryArchive
from agent.review.shadow import overrule
from agent.risk import Tactics, Verdict
from agent.settings.agent import ANY_ASSET, AgentSettings
from agent.units import MINUTE, Mode

if TYPE_CHECKING:
    from agent.store.database import Store

VIRTUAL_THINK_SECONDS = 2 * MINUTE
"""How long a brain may take, on the wall clock, when the battle's own clock waits for it."""


class Table(NamedTuple):
    """What all contestants play under."""

    market: Market
    fee_bps: int
    capital_usd: int
    backtest: bool = False


class Decision(NamedTuple):
    proposal: Proposal | None
    """None when the agent held, because its interval had not passed."""
    verdict: Verdict


def home_of(settings: AgentSettings) -> str | None:
    return None if settings.home == ANY_ASSET else settings.home or HOME[settings.strategy]


def roster_notes(roster: Sequence[AgentSettings], market: Market) -> list[str]:
    return [
        f"{settings.name} has no prices for its home asset, {home}, and trades the others."
        for settings in roster
        if (home := home_of(settings)) and home not in market.assets
    ]


class Contestant:
    def __init__(
        self, settings: AgentSettings, table: Table, rails: Rails, brain: Brain, model: Model | None, archive: Archive
    ) -> None:
        market = table.market
        home = home_of(settings)
        self.name, self.settings, self.brain = settings.name, settings, brain
        self.profile = Profile(
            settings.name,
            settings.persona,
            settings.strategy,
            home if home in market.assets else None,
            market.mode,
            market.grid.round_seconds,
            table.fee_bps,
            *rails,
        )
        self.tactics = Tactics(settings.params.as_params(), market.assets, rails.max_leg_bps, market.grid.round_seconds)
        self.newest_round = 0
        """The last round that it decided or held."""
        self.learner = None
        if settings.review is not None:
            context = (self.profile, settings, self.tactics, market.grid, market.assets, table.capital_usd)
            self.learner = Learner(*context, model, archive, background=market.mode is Mode.LIVE)

    @property
    def version(self) -> int:
        return self.learner.version if self.learner else 1

    def is_due(self, round_: int) -> bool:
        """Takes up the learner's parameters, so a new version starts here and never under a decision in flight."""
        if self.learner:
            self.tactics.params = self.learner.params
        return self.tactics.due(round_)

    def situation(self, round_: int, snapshot: Snapshot, now: int, timeout_seconds: float) -> Situation:
        held, most = self.tactics.position, self.tactics.params.max_positions
        return Situation(self.profile, round_, snapshot, held, most, now, timeout_seconds)

    def conclude(self, round_: int, proposal: Proposal | None) -> Decision:
        verdict = self.tactics.hold() if proposal is None else self.tactics.decide(round_, proposal)
        self.newest_round = round_
        if self.learner:
            self.learner.observe(round_, proposal)
        return Decision(proposal, verdict)

    def holds(self, round_: int, legs: Legs) -> None:
        """Learn what its vault really holds in a round, which a rail, a skip or a lost seal may have changed."""
        overrule(self.tactics, round_, legs, self.newest_round)


class Entrant(NamedTuple):
    contestant: Contestant
    calls: CallLog
    archive: MemoryArchive


def field_contestants(roster: Sequence[AgentSettings], table: Table, store: "Store | None") -> list[Entrant]:
    """Contestants outside any battle, for a backtest or a dry run. Only their models' calls go to `store`."""
    entrants = []
    for settings in roster:
        calls: CallLog = MemoryCalls()
        if store:
            from agent.store.calls import StoredCalls  # SQLAlchemy takes longer to import than rules take to play.

            calls = StoredCalls(store, None, settings.name)
        model = build_model(settings.brain, calls, reuse=table.market.mode is not Mode.LIVE)
        entrants.append(enter(settings, table, model, calls))
    return entrants


def enter(settings: AgentSettings, table: Table, model: Model | None, calls: CallLog) -> Entrant:
    brain = build_brain(settings.brain, settings.strategy, model, backtest=table.backtest)
    archive = MemoryArchive()
    return Entrant(Contestant(settings, table, settings.rails, brain, model, archive), calls, archive)


def decide_round(
    contestants: Sequence[Contestant], market: Market, round_: int, now: int, timeout_seconds: float
) -> list[Decision]:
    """Market, brain, risk. All brains think at once, and one's failure is its own."""
    due = [contestant.is_due(round_) for contestant in contestants]
    try:
        snapshot = market.snapshot(round_) if any(due) else {}
    except NoPriceError as error:
        answers: Iterator[Proposal] = repeat(Proposal((), 0.0, str(error), Status.NO_PRICE))
    else:
        asked = compress(contestants, due)
        answers = iter(think([(each.brain, each.situation(round_, snapshot, now, timeout_seconds)) for each in asked]))
    return [each.conclude(round_, next(answers) if due[place] else None) for place, each in enumerate(contestants)]
