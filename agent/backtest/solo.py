"""Plays a whole span for an agent whose decisions hang on nothing but prices and its own position."""

from agent.battle.contestant import VIRTUAL_THINK_SECONDS, Contestant
from agent.brain.rules import RuleBrain
from agent.decision import Legs, Proposal
from agent.ledger import Vault
from agent.ledger.course import Course, follow
from agent.market.base import Market, Span


class Solo:
    """Its brain and its risk are those of live play. They are just not asked the same question twice."""

    def __init__(self, contestant: Contestant, brain: RuleBrain, home: str, market: Market) -> None:
        self._contestant, self._brain, self._home, self._market = contestant, brain, home, market
        self._proposals: dict[tuple[int, Legs], Proposal] = {}
        self._decisions: dict[tuple[int, Legs], Legs] = {}

    @classmethod
    def of(cls, contestant: Contestant, market: Market) -> "Solo | None":
        """None for an agent that ranks assets, learns, or has a model or a class for its brain."""
        brain, home = contestant.brain, contestant.profile.home
        if isinstance(brain, RuleBrain) and home and not contestant.learner:
            return cls(contestant, brain, home, market)
        return None

    def play(self, vault: Vault, span: Span) -> Course:
        contestant, rounds, decisions = self._contestant, span.rounds, self._decisions
        cues = self._brain.cues(span.histories[self._home], contestant.profile)

        def decide(place: int, held: Legs) -> Legs:
            round_ = rounds[place]
            contestant.holds(round_ - 1, held)
            proposal = self._propose(round_, cues[place], held) if contestant.is_due(round_) else None
            return contestant.conclude(round_, proposal).verdict.legs

        def recall(place: int, held: Legs) -> Legs:
            decision = decisions.get((cues[place], held))
            if decision is None:
                decision = decisions[cues[place], held] = decide(place, held)
            return decision

        params = contestant.tactics.params
        if params.cooldown_hours or params.interval_ms:
            course = follow(vault, rounds.start, span.prices, rounds, decide)  # Its risk counts the rounds.
        else:
            course = follow(vault, rounds.start, span.prices, cues, recall)
        contestant.holds(rounds[-1], vault.legs)
        return course

    def _propose(self, round_: int, cue: int, held: Legs) -> Proposal:
        if (cue, held) not in self._proposals:
            now, snapshot = self._market.grid.boundary(round_ - 1), self._market.snapshot(round_)
            situation = self._contestant.situation(round_, snapshot, now, VIRTUAL_THINK_SECONDS)
            self._proposals[cue, held] = self._brain.decide(situation)
        return self._proposals[cue, held]
