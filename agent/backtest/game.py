"""The agents' rounds, in the order that `run.runner` gives them on a chain."""

import logging
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from agent.backtest.arena import PaperArena
from agent.backtest.marks import settlements
from agent.backtest.track import FOLD_ROUNDS, Track
from agent.battle import board
from agent.battle.contestant import VIRTUAL_THINK_SECONDS, Entrant, decide_round
from agent.decision import SEALABLE, Legs, Proposal, Source, Status
from agent.ledger import Boundary, Prices, Vault
from agent.ledger.index import Rule, judge
from agent.market.base import Market
from agent.review import Public, ReviewStatus
from agent.settings.arena import ArenaSettings
from agent.text import one_line, redact
from agent.units import WAD

log = logging.getLogger(__name__)

SAMPLES = 400
"""How often the index is noted, for its charts."""
_SKIPPED = Boundary.SKIPPED


class Sample(NamedTuple):
    """The index at a boundary."""

    boundary: int
    share_price: float
    held: dict[str, float]


class Player:
    def __init__(self, entrant: Entrant, slot: int, vault: Vault) -> None:
        self.contestant, self.calls, self.archive = entrant
        name, learner = self.contestant.name, self.contestant.learner
        self.track = Track(board.new_row(name, "agent", slot, 1, vault.rails), vault)
        self.twin = learner and Track(board.new_row(board.twin_name(name), "twin", slot, 1, vault.rails), learner.twin)
        self.holds = 0
        """The rounds in which its brain was not asked."""
        self.failures: Counter[Status] = Counter()
        self.held_reviews = 0

    def fail(self, round_: int, status: Status, proposal: Proposal | None) -> None:
        self.failures[status] += 1
        if proposal and status is not Status.NO_PRICE and self.failures[status] == 1:
            name = self.contestant.name
            log.warning("%s: no decision in round %d (%s): %s", name, round_, status, proposal.rationale)

    def tracks(self) -> list[Track]:
        """Its own and any twin's, up to date."""
        row, learner = self.track.row, self.contestant.learner
        row["inference_usd"] = ceil(self.calls.charged_usd * WAD)
        if self.contestant.brain.source is Source.MODEL:
            row["model_rounds"] = self.contestant.newest_round - self.holds - self.failures.total()
        row["versions"] = learner.versions_tried if learner else 1
        tracks = [self.track, self.twin] if self.twin else [self.track]
        for track in tracks:
            track.fold()
        return tracks


class Game:
    def __init__(
        self, entrants: Sequence[Entrant], market: Market, settings: ArenaSettings, rounds: int, rule: Rule = judge
    ) -> None:
        self.market, self.rounds = market, rounds
        self._contestants = [entrant.contestant for entrant in entrants]
        rails = {contestant.name: contestant.settings.rails for contestant in self._contestants}
        self.arena = PaperArena(rails, market.grid, settings, rule)
        vaults = self.arena.vaults
        self.players = [Player(each, slot, vaults[each.contestant.name]) for slot, each in enumerate(entrants)]
        self._learners = [(player, learner) for player in self.players if (learner := player.contestant.learner)]
        self.samples: list[Sample] = []
        self.skipped = 0
        self._grid = market.grid
        self._stride = ceil(rounds / SAMPLES)
        self._sealed: deque[dict[str, Legs]] = deque()
        self._taunts: list[tuple[int, str, str]] = []

    def play(self) -> Iterator[int]:
        """Yields each round as it is decided. As on a chain, agents go on deciding while a boundary is unpriced."""
        arena, rounds, current = self.arena, self.rounds, 0
        for boundary, prices, state, settles_in in settlements(self.market, rounds + 1):
            while current < settles_in and current < rounds:
                self._decide(current)
                if arena.boundary == current:
                    arena.rebalance()
                current += 1
                yield current
            self._cross(boundary, prices, state)

    def _decide(self, current: int) -> None:
        """Review, then decide the round after the one in progress."""
        now, players = self._grid.boundary(current), self.players
        for player, learner in self._learners:
            if learner.poll(current, now, self._public):
                self._read_archive(player)
        sealed = {}
        decisions = decide_round(self._contestants, self.market, current + 1, now, VIRTUAL_THINK_SECONDS)
        for place, decision in enumerate(decisions):
            player, verdict = players[place], decision.verdict
            if verdict.status not in SEALABLE:
                player.fail(current + 1, verdict.status, decision.proposal)
                continue
            sealed[player.contestant.name] = verdict.legs
            if decision.proposal is None:
                player.holds += 1
        self._sealed.append(sealed)

    def _cross(self, boundary: int, prices: Prices, state: Boundary) -> None:
        arena, players = self.arena, self.players
        crossings = arena.cross(prices, state, self._sealed.popleft() if self._sealed else {})
        for place, player in enumerate(players):
            crossing, contestant = crossings[place], player.contestant
            if player.twin and contestant.learner:
                ended = board.round_result(boundary - 1, player.track.newest, crossing) if boundary > 1 else None
                player.twin.add(contestant.learner.cross(boundary, prices, state, ended))
            player.track.add(crossing)
            if crossing.legs != contestant.tactics.position:
                contestant.holds(boundary, crossing.legs)
        if state is _SKIPPED:
            self.skipped += 1
        if (boundary - 1) % self._stride == 0 or boundary > self.rounds:
            self.samples.append(Sample(boundary, arena.index_price() / WAD, arena.held()))
        if boundary % FOLD_ROUNDS == 0:
            for player in players:
                player.tracks()

    def _read_archive(self, player: Player) -> None:
        """Take what a review left, so that memory stays flat."""
        reviews, taunts = player.archive.reviews, player.archive.taunts
        player.held_reviews += sum(review.status is ReviewStatus.HELD for review in reviews)
        self._taunts += [(round_, player.contestant.name, one_line(redact(text))) for round_, text in taunts]
        self._taunts = sorted(self._taunts)[-board.TAUNTS_SHOWN :]
        reviews.clear()
        taunts.clear()

    def _public(self) -> Public:
        tracks = [player.track for player in self.players]
        for track in tracks:
            track.row["share_price"] = track.newest.share_price
        return board.public_view([track.row for track in tracks], [(name, text) for _, name, text in self._taunts])
