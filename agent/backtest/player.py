"""One agent in a backtest: its records, and the count of what went wrong for it."""

import logging
from collections import Counter
from math import ceil

from agent.backtest.track import Track
from agent.battle import board
from agent.battle.contestant import Decision, Entrant
from agent.decision import SEALABLE, Legs, Source, Status
from agent.ledger import Boundary, Crossing, Prices
from agent.review import ReviewStatus
from agent.text import one_line, redact
from agent.units import WAD

log = logging.getLogger(__name__)


class Player:
    def __init__(self, entrant: Entrant, slot: int) -> None:
        self.contestant, self.calls, self._archive = entrant
        self.name, self.learner, rails = self.contestant.name, self.contestant.learner, self.contestant.settings.rails
        self.track = Track(board.new_row(self.name, "agent", slot, 1, rails))
        self.twin = Track(board.new_row(board.twin_name(self.name), "twin", slot, 1, rails)) if self.learner else None
        self.failures: Counter[Status] = Counter()
        self.held_reviews = 0
        self._answered_rounds = 0
        self._opening = Crossing()

    def seal(self, round_: int, decision: Decision) -> Legs | None:
        """What it seals. A failure seals nothing, and the first of each kind is logged."""
        proposal, (legs, status, _) = decision
        if status in SEALABLE:
            self._answered_rounds += proposal is not None
            return legs
        self.failures[status] += 1
        if proposal and status is not Status.NO_PRICE and self.failures[status] == 1:
            log.warning("%s: no decision in round %d (%s): %s", self.name, round_, status, proposal.rationale)
        return None

    def cross(self, boundary: int, prices: Prices, state: Boundary, crossing: Crossing) -> None:
        """Take in what became of its vault at a boundary."""
        if self.learner and self.twin:
            ended = board.round_result(boundary - 1, self._opening, crossing) if boundary > 1 else None
            self.twin.add(self.learner.cross(boundary, prices, state, ended))
            self._opening = crossing
        self.track.add(crossing)
        self.contestant.holds(boundary, crossing.legs)

    def take_taunts(self) -> list[tuple[int, str, str]]:
        """Empty the archive of its reviews, so that memory stays flat. Each taunt comes with its round and name."""
        reviews, taunts = self._archive.reviews, self._archive.taunts
        self.held_reviews += sum(review.status is ReviewStatus.HELD for review in reviews)
        taken = [(round_, self.name, one_line(redact(text))) for round_, text in taunts]
        reviews.clear()
        taunts.clear()
        return taken

    def thinking(self) -> board.Row:
        """The columns of its row that follow from its brain and its reviews."""
        return {
            "inference_usd": ceil(self.calls.charged_usd * WAD),
            "model_rounds": self._answered_rounds if self.contestant.brain.source is Source.MODEL else 0,
            "versions": self.learner.versions_tried if self.learner else 1,
        }
