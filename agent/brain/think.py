"""Lets all agents think at once."""

import threading
import time
from collections.abc import Sequence

from agent.brain.answer import describe, failure
from agent.brain.base import Brain, Situation
from agent.brain.custom import CustomBrain
from agent.decision import Proposal, Source, Status


def think(jobs: Sequence[tuple[Brain, Situation]]) -> list[Proposal]:
    """One proposal for each job, in order. A brain that is slow or crashes loses its own round and no more."""
    proposals: list[Proposal] = []
    thoughts = []
    for place, (brain, situation) in enumerate(jobs):
        if brain.source is Source.RULE or (isinstance(brain, CustomBrain) and brain.is_quick):
            proposals.append(_decide(brain, situation))
        else:
            thoughts.append((place, _Thought(brain, situation)))
    for place, thought in thoughts:
        proposals.insert(place, thought.result())
    return proposals


def _decide(brain: Brain, situation: Situation) -> Proposal:
    try:
        return brain.decide(situation)
    except (Exception, SystemExit) as error:
        return failure(Status.BRAIN_ERROR, describe(error))


class _Thought(threading.Thread):
    """A daemon, so that a hung brain never blocks exit. A late one runs on, and its model call is still charged."""

    def __init__(self, brain: Brain, situation: Situation) -> None:
        super().__init__(name=f"think {situation.profile.name}", daemon=True)
        self._job = brain, situation
        self._deadline = time.monotonic() + situation.timeout_seconds
        self._proposal = failure(Status.TIMED_OUT, f"no decision within {max(situation.timeout_seconds, 0):.3g} s")
        self.start()

    def run(self) -> None:
        proposal = _decide(*self._job)
        if time.monotonic() <= self._deadline:
            self._proposal = proposal

    def result(self) -> Proposal:
        self.join(min(self._deadline - time.monotonic(), threading.TIMEOUT_MAX))
        return self._proposal
