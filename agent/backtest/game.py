"""The rounds of a backtest, in the order that `run.runner` gives them on a chain."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from agent.backtest.arena import PaperArena
from agent.backtest.marks import Settlement, settlements
from agent.backtest.player import Player
from agent.backtest.solo import Solo
from agent.backtest.track import Track
from agent.battle import board
from agent.battle.baselines import Baselines
from agent.battle.contestant import VIRTUAL_THINK_SECONDS, Entrant, decide_round
from agent.decision import Legs
from agent.ledger import Boundary, Prices
from agent.ledger.course import weigh
from agent.ledger.index import BAND, Rule, judge
from agent.market.base import Market, Span
from agent.review import Public
from agent.settings.battle import BattleSettings
from agent.stats import net_return
from agent.units import BPS, WAD

SAMPLES = 400
"""How often the index is noted, for its charts."""
Columns = Mapping[str, Sequence[int]]


class Sample(NamedTuple):
    """The index at a boundary."""

    boundary: int
    share_price: float
    held: dict[str, float]


class Game:
    """Baselines and solo agents take each span at one go. The other agents and the index follow round by round."""

    def __init__(
        self,
        entrants: Sequence[Entrant],
        market: Market,
        settings: BattleSettings,
        rounds: int,
        rule: Rule | None = None,
    ) -> None:
        """With a `rule` for the index, which is asked at every boundary, no agent plays solo."""
        self.market, self.rounds = market, rounds
        self.players = [Player(entrant, slot) for slot, entrant in enumerate(entrants)]
        self._solos = {each: solo for each in self.players if not rule and (solo := Solo.of(each.contestant, market))}
        rails = {player.name: player.contestant.settings.rails for player in self.players}
        self.arena = PaperArena(rails, market.grid, settings.arena, rule or judge, {each.name for each in self._solos})
        self._capital_usd = settings.arena.capital_usd * WAD
        terms = market.grid, settings.arena.fee_bps, self._capital_usd, market.assets
        self._baselines = Baselines.start(*terms, settings.market, settings.seed)
        self._yardsticks = {
            name: Track(board.new_row(name, "baseline", slot, 1, vault.rails))
            for slot, (name, vault) in enumerate(self._baselines.vaults.items())
        }
        self.samples: list[Sample] = []
        self.skipped = 0
        self._decided = 0
        self._stride = ceil(rounds / SAMPLES)
        self._sealed: deque[dict[str, Legs | None]] = deque()
        self._taunts: list[tuple[int, str, str]] = []

    def play(self) -> Iterator[int]:
        """Yields the newest round that is decided: each in turn, unless all the agents play solo."""
        for step in settlements(self.market, self.rounds + 1):
            yield from self._play_span(step) if isinstance(step, Span) else self._play_boundary(step)

    def records(self) -> Iterator[tuple[board.Row, Track]]:
        """Each agent's, twin's and baseline's."""
        for player in self.players:
            yield player.track.row(*self.arena.account(player.name)) | player.thinking(), player.track
            if player.learner and player.twin:
                yield player.twin.row(player.learner.twin.supply, self._capital_usd), player.twin
        for name, track in self._yardsticks.items():
            yield track.row(self._baselines.vaults[name].supply, self._capital_usd), track

    def _play_boundary(self, settlement: Settlement) -> Iterator[int]:
        """As on a chain, agents go on deciding while a boundary is unpriced."""
        boundary, prices, state, settles_in = settlement
        while self._decided < min(settles_in, self.rounds):
            if self.arena.boundary == self._decided:
                self.arena.rebalance()
            self._decide(self.players)
            yield self._decided
        self._cross(self.players, prices, state)
        for name, crossing in self._baselines.cross(boundary, self._baselines.with_basket(prices), state).items():
            self._yardsticks[name].add(crossing)
        self.skipped += state is Boundary.SKIPPED

    def _play_span(self, span: Span) -> Iterator[int]:
        for name, course in self._baselines.follow(span).items():
            self._yardsticks[name].extend(course)
        share_prices, weights = {}, {}
        for player, solo in self._solos.items():
            vault = self.arena.vaults[player.name]
            was_invested, course = bool(vault.legs), solo.play(vault, span)
            player.track.extend(course)
            share_prices[player.name] = course.share_prices
            weights[player.name] = weigh(vault.evidence, course, was_invested, self.arena.gates)
        yield from self._catch_up(span, share_prices, weights)

    def _catch_up(self, span: Span, share_prices: Columns, weights: Columns) -> Iterator[int]:
        """Take the index and the other agents through a span, given how each solo agent stood at each boundary."""
        arena, others = self.arena, [player for player in self.players if player not in self._solos]
        needed = {place for each in weights.values() if any(each) for place, weight in enumerate(each) if weight > BAND}
        needed.add(len(span.rounds) - 1)
        for place, boundary in enumerate(span.rounds):
            if others or arena.is_busy or place in needed:
                arena.idle_until(boundary - 1)
                arena.rebalance()
                if others:
                    self._decide(others)
                    yield boundary
                for name, column in share_prices.items():
                    arena.quote(name, column[place], weights[name][place])
                prices = {asset: column[place] for asset, column in span.prices.items()} if others else {}
                self._cross(others, prices, Boundary.MARKED)
            elif (boundary - 1) % self._stride == 0:
                self._sample(boundary)
        if not others:
            self._decided = span.rounds[-1]
            yield self._decided

    def _decide(self, players: Sequence[Player]) -> None:
        """Review, then decide the round after the one in progress."""
        current = self._decided
        now, self._decided = self.market.grid.boundary(current), current + 1
        for player in players:
            if player.learner and player.learner.poll(current, now, self._public):
                self._taunts = sorted(self._taunts + player.take_taunts())[-board.TAUNTS_SHOWN :]
        contestants = [player.contestant for player in players]
        decisions = decide_round(contestants, self.market, current + 1, now, VIRTUAL_THINK_SECONDS)
        pairs = zip(players, decisions, strict=True)
        self._sealed.append({player.name: player.seal(current + 1, decision) for player, decision in pairs})

    def _cross(self, players: Sequence[Player], prices: Prices, state: Boundary) -> None:
        sealed = self._sealed.popleft() if self._sealed else {player.name: None for player in players}
        crossings, boundary = self.arena.cross(prices, state, sealed), self.arena.boundary
        for player in players:
            player.cross(boundary, prices, state, crossings[player.name])
        if (boundary - 1) % self._stride == 0 or boundary > self.rounds:
            self._sample(boundary)

    def _sample(self, boundary: int) -> None:
        self.samples.append(Sample(boundary, self.arena.index_price() / WAD, self.arena.held()))

    def _public(self) -> Public:
        returns = [(name, BPS * net_return(WAD, price, 0, 0)) for name, price in self.arena.share_prices.items()]
        return Public(returns, [(name, text) for _, name, text in self._taunts])
