"""All that a learner remembers. Its size does not grow with the battle."""

from dataclasses import dataclass, field, replace
from functools import cache

from pydantic import TypeAdapter

from agent.decision import Legs, Proposal, Status
from agent.review.records import Change, Totals
from agent.review.shadow import Book, Shadow, Trial
from agent.review.snapshots import Json
from agent.risk import Params

REMEMBERED_CHANGES = 3


@dataclass(slots=True)
class Memory:
    params: Params
    twin: Shadow
    replica: Book
    """The live agent's decisions on paper, for a trial's shadow to start from."""
    version: int = 1
    versions_tried: int = 1
    trial: Trial | None = None
    changes: tuple[Change, ...] = ()
    signal: tuple[Legs, float, Status] = ((), 0.0, Status.NO_PRICE)
    """The legs, conviction and status of the live agent's latest proposal."""
    observed: int = 0
    crossed: int = 0
    recent: Totals = field(default_factory=Totals)
    overall: Totals = field(default_factory=Totals)
    reviews: int = 0
    reviewed_round: int = 0
    next_review_at: int = 0
    consecutive_holds: int = 0

    def dump(self) -> Json:
        state: Json = _codec().dump_python(self, mode="json")
        return state

    @staticmethod
    def load(state: Json) -> "Memory":
        return _codec().validate_python(state)

    def proposal(self) -> Proposal:
        legs, conviction, status = self.signal
        return Proposal(legs, conviction, "", status)

    def after_rewrite(self, params: Params, trial: Trial) -> "Memory":
        version = self.versions_tried + 1
        return replace(self, params=params, version=version, versions_tried=version, trial=trial, recent=Totals())

    def after_verdict(self, trial: Trial) -> "Memory":
        previous = trial.shadow.tactics.params
        changes = (*self.changes, Change(previous, self.params, trial.lead_wad, not trial.harmful))
        judged = replace(self, trial=None, changes=changes[-REMEMBERED_CHANGES:])
        if trial.harmful:
            judged.params, judged.version, judged.recent = previous, trial.previous_version, Totals()
        return judged


@cache
def _codec() -> TypeAdapter[Memory]:
    return TypeAdapter(Memory)
