"""The agents' rounds, in the order that `run.runner` gives them on a chain."""

import logging
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from agent.backtest.arena import PaperArena, Rule
from agent.backtest.marks import settlements
from agent.backtest.track import FOLD_ROUNDS, Track
from agent.battle import board
from agent.battle.contestant import Entrant, decide_round
from agent.decision import SEALABLE, Legs, Proposal, Source, Status
from agent.ledger import Boundary, Prices
from agent.ledger.index import judge
from agent.market.base import Market
from agent.review import Public
from agent.settings.arena import ArenaSettings
from agent.text import one_line, redact
from agent.units import MINUTE, WAD

log = logging.getLogger(__name__)

THINK_SECONDS = 2 * MINUTE
SAMPLES = 400


class Sample(NamedTuple):
    """The index at a boundary."""

    boundary: int
    share_price: float
    held: dict[str, float]


class Player:
    def __init__(self, entrant: Entrant, slot: int) -> None:
        self.contestant, self.calls, self.archive = entrant
        name, settings, brain = self.contestant.name, self.contestant.settings, self.contestant.brain
        words = {"strategy": settings.strategy, "source": brain.source.value, "brain": brain.label}
        self.track = Track(board.new_row(name, "agent", slot, 1, settings.rails, **words))
        self.twin = Track(board.new_row(board.twin_name(name), "twin", slot, 1, settings.rails, twin_of=name, **words))
        self.answers = 0
        """The rounds in which its brain gave a sound answer."""
        self.failures: Counter[Status] = Counter()

    def fail(self, round_: int, status: Status, proposal: Proposal | None) -> None:
        self.failures[status] += 1
        if proposal and status is not Status.NO_PRICE and self.failures[status] == 1:
            name = self.contestant.name
            log.warning("%s: no decision in round %d (%s): %s", name, round_, status, proposal.rationale)

    def tracks(self) -> list[Track]:
        """Its own and any twin's, up to date."""
        row, learner = self.track.row, self.contestant.learner
        row["inference_usd"] = ceil(self.calls.charged_usd * WAD)
        row["model_rounds"] = self.answers if self.contestant.brain.source is Source.MODEL else 0
        row["versions"] = learner.versions_tried if learner else 1
        self.track.fold()
        self.twin.fold()
        return [self.track, self.twin] if learner else [self.track]


class Game:
    def __init__(
        self, entrants: Sequence[Entrant], market: Market, settings: ArenaSettings, rounds: int, rule: Rule = judge
    ) -> None:
        self.market, self.settings, self.rounds = market, settings, rounds
        self.players = [Player(entrant, slot) for slot, entrant in enumerate(entrants)]
        self._contestants = [player.contestant for player in self.players]
        self._learners = [(player, learner) for player in self.players if (learner := player.contestant.learner)]
        rails = {contestant.name: contestant.settings.rails for contestant in self._contestants}
        self.arena = PaperArena(rails, market.grid, settings, rule)
        self.samples: list[Sample] = []
        self.skipped = 0
        self._stride = ceil(rounds / SAMPLES)
        self._sealed: deque[list[Legs | None]] = deque()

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
        now = self.market.grid.boundary(current)
        for _, learner in self._learners:
            learner.poll(current, now, self._public)
        sealed: list[Legs | None] = []
        for proposal, (legs, status, _) in decide_round(
            self._contestants, self.market, current + 1, now, THINK_SECONDS
        ):
            player = self.players[len(sealed)]
            if status in SEALABLE:
                player.answers += proposal is not None
                sealed.append(legs)
            else:
                player.fail(current + 1, status, proposal)
                sealed.append(None)
        self._sealed.append(sealed)

    def _cross(self, boundary: int, prices: Prices, state: Boundary) -> None:
        arena, players = self.arena, self.players
        crossings = arena.cross(prices, state, self._sealed.popleft() if self._sealed else [None] * len(players))
        for place, player in enumerate(players):
            player.track.crossings.append(crossings[place])
            player.contestant.holds(boundary, crossings[place].legs)
        for player, learner in self._learners:
            own = player.track.crossings
            ended = board.round_result(boundary - 1, own[-2], own[-1]) if boundary > 1 else None
            player.twin.crossings.append(learner.cross(boundary, prices, state, ended))
        self.skipped += state is Boundary.SKIPPED
        if (boundary - 1) % self._stride == 0 or boundary > self.rounds:
            self.samples.append(Sample(boundary, arena.index_price() / WAD, arena.held()))
        if boundary % FOLD_ROUNDS == 0:
            for player in players:
                player.tracks()

    def _public(self) -> Public:
        rows = ({**player.track.row, "share_price": player.track.crossings[-1].share_price} for player in self.players)
        said = [
            (round_, player.contestant.name, text)
            for player, _ in self._learners
            for round_, text in player.archive.taunts[-board.TAUNTS_SHOWN :]
        ]
        newest = sorted(said)[-board.TAUNTS_SHOWN :]
        return board.public_view(rows, [(name, one_line(redact(text))) for _, name, text in newest])
