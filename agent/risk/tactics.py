"""An agent's tunable parameters, and the memory of past rounds that they need."""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

from agent.decision import MAX_LEGS, SEALABLE, Legs, Proposal, Status
from agent.risk.check import CASH, Limits, Verdict, check
from agent.units import HOUR


class Params(NamedTuple):
    """What a review may rewrite. The defaults size by conviction and decide every round."""

    trade_amount: float | None = None
    cooldown_hours: float = 0.0
    max_positions: int = MAX_LEGS
    interval_ms: int = 0


@dataclass(slots=True)
class Tactics:
    """Applies `params` round by round. Each round, call `decide` if `due`, and `hold` if not."""

    params: Params
    assets: Collection[str]
    max_leg_bps: int
    round_seconds: int
    position: Legs = ()
    decided_round: int = 0
    left_in_round: dict[str, int] = field(default_factory=dict)
    _checked: tuple[object, Verdict] = field(default=((), CASH), init=False, repr=False, compare=False)
    """The last question put to `check`, and its answer. An agent mostly asks for what it asked before."""

    def due(self, round_: int) -> bool:
        elapsed_ms = (round_ - self.decided_round) * self.round_seconds * 1000
        return not self.decided_round or elapsed_ms >= self.params.interval_ms

    def hold(self) -> Verdict:
        return Verdict(self.position, Status.HELD)

    def decide(self, round_: int, proposal: Proposal) -> Verdict:
        """Check a proposal and take its legs as the position. After a failure the agent is due again at once."""
        params = self.params
        cooling = self.cooling(round_) if params.cooldown_hours else ()
        question = (proposal.legs, proposal.conviction, proposal.status, params, cooling)
        last_question, verdict = self._checked
        if question != last_question:
            limits = Limits(self.assets, self.max_leg_bps, params.max_positions, params.trade_amount)
            verdict = check(proposal, limits, cooling)
            self._checked = question, verdict
        if verdict.status in SEALABLE:
            self.decided_round = round_
        if verdict.legs != self.position:
            self.move_to(round_, verdict.legs)
        return verdict

    def move_to(self, round_: int, legs: Legs) -> None:
        """Note what is held in `round_`. Also call it when the chain overrules a decision, as a rail does."""
        for asset, _ in self.position:
            self.left_in_round[asset] = round_
        for asset, _ in legs:
            self.left_in_round.pop(asset, None)
        self.position = legs

    def cooling(self, round_: int) -> set[str]:
        rounds = ceil(round(self.params.cooldown_hours * HOUR) / self.round_seconds)
        return {asset for asset, left in self.left_in_round.items() if round_ < left + rounds}
