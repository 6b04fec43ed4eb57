"""One step of the loop: do whatever is due at this moment, in the roles that this process has."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from agent.battle.contestant import VIRTUAL_THINK_SECONDS
from agent.battle.plan import Plan
from agent.brain.build import build_model
from agent.ledger.timing import seal_lead
from agent.market.base import Market
from agent.review import Review
from agent.review.announcer import NAME as ANNOUNCER
from agent.review.announcer import Announcer
from agent.run.alerts import Alerts, Kind
from agent.run.allocator import Allocator
from agent.run.failures import Setbacks
from agent.run.keeper import Keeper
from agent.run.recorder import Recorder
from agent.run.reporter import Reporter
from agent.run.roles import Roles, credible_agents, find_agent
from agent.run.team import Team
from agent.run.venue import Venue
from agent.settings.brain import BrainSettings
from agent.store import battles, tables
from agent.store.battles import ACTIVE, ENDED, Battle
from agent.store.calls import StoredCalls
from agent.store.database import update_rows
from agent.units import MINUTE, WAD

log = logging.getLogger(__name__)

_SHORTEST_CHORE_SECONDS, _LONGEST_CHORE_SECONDS = 20, 5 * MINUTE


class Window(NamedTuple):
    """The last part of a live round, in seconds before its end. Deciding late means deciding on fresh prices."""

    opens: int
    thinking_ends: int
    sealing_ends: int

    @classmethod
    def of(cls, round_seconds: int) -> "Window":
        sealing_ends = seal_lead(round_seconds)
        thinking_ends = sealing_ends + min(round_seconds // 6, MINUTE)
        return cls(thinking_ends + min(round_seconds // 3, 2 * MINUTE), thinking_ends, sealing_ends)

    @property
    def last_try(self) -> int:
        """Until then a feed that fails is asked again. After it, the round is given up for want of a price."""
        return (self.opens + self.thinking_ends) // 2


class Audience(Protocol):
    def progress(self, battle: Battle, names: list[str]) -> None:
        """Called after each step, with the names of this process's agents."""

    def reviewed(self, name: str, review: Review) -> None: ...


class Runner:
    def __init__(self, venue: Venue, plan: Plan, market: Market, roles: Roles, audience: Audience) -> None:
        self._venue, self._store, self._roles, self._audience = venue, venue.store, roles, audience
        battle, settings = venue.battle, plan.settings
        retiring = battle.status != ACTIVE
        self._alerts = Alerts(venue.store, battle.id)
        # One announcer's model to a battle, or each process would pay for the same remark.
        voice = settings.announcer if roles.keeper and not retiring else BrainSettings()
        model = build_model(voice, StoredCalls(venue.store, None, ANNOUNCER), reuse=not battle.is_live)
        self._recorder = Recorder(venue, settings, Announcer(model))
        self._recorder.look()
        books = self._recorder.books
        self._team = Team(venue, market, roles.seats, books, self._alerts, retiring=retiring)
        self._keeper = self._allocator = None
        if roles.keeper or roles.reporters:
            sender = venue.sender(roles.keeper) if roles.keeper else None
            self._keeper = Keeper(venue, Reporter(venue, market, roles.reporters), sender, self._alerts)
        if roles.allocator:
            # By name as well as by key, since anyone can launch a vault that names the operator's key.
            launched = credible_agents(plan, venue.arena)
            named = (find_agent(launched, agent.name, roles.allocator.address) for agent in settings.agents)
            own = {agent.vault for agent in (*named, *(seat.agent for seat in roles.seats)) if agent}
            self._allocator = Allocator(venue, venue.sender(roles.allocator), books, settings.arena.listed, own)
        self._setbacks, self._balances_read_at = Setbacks(), 0.0
        self._chores_end_at: float | None = None

    def step(self, interrupted: Callable[[], bool]) -> bool:
        """True once the battle has ended."""
        self._chores_end_at = None
        try:
            return self._step(interrupted)
        finally:
            self._alerts.deliver()

    def _step(self, interrupted: Callable[[], bool]) -> bool:
        venue, recorder = self._venue, self._recorder
        battle, now = venue.refresh(), venue.read_clock()
        current = battle.grid.round_at(now)
        if battle.status == battles.ENDING:
            self._wind_down(current)
        if not battle.is_local:
            self._alerts.refresh()
            self._check_keys(now)
        if self._keeper:
            with self._chore("marking and settling"):
                self._keeper.catch_up(max(recorder.books.boundary + 1, battle.first_round))
        if recorder.catch_up(interrupted).halted and battle.status == ACTIVE:
            log.error("the market has been halted, so the battle ends; depositors can leave at the last price")
            self._wind_down(current)
        self._team.follow(recorder.books, current)

        battle = venue.battle
        ended = battle.last_round is not None and battle.settled_round >= battle.last_round
        self._audience.progress(battle, [member.name for member in self._team.members])
        if ended and battle.status != ENDED:
            with self._store.write() as db:
                battles.end(db, battle.id)
        elif not ended and battle.first_round <= current + 1 <= (battle.last_round or current + 1):
            self._play(current, venue.now() if battle.is_live else battle.grid.boundary(current))
        return ended

    def review(self) -> None:
        """Between steps of live play, so that a review starts on time and its answer is taken up promptly."""
        now = self._venue.now()
        self._review(self._venue.battle.grid.round_at(now), now)

    def close(self) -> None:
        self._team.close()

    def _play(self, current: int, now: float) -> None:
        battle, books = self._venue.battle, self._recorder.books
        self._review(current, now)
        window, seconds_left = Window.of(battle.round_seconds), battle.grid.boundary(current + 1) - now
        if not battle.is_live:
            self._team.play(current + 1, int(now), VIRTUAL_THINK_SECONDS, None)
        elif window.sealing_ends < seconds_left <= window.opens:
            think_seconds = max(seconds_left - window.thinking_ends, (seconds_left - window.sealing_ends) / 2)
            if seconds_left <= window.last_try or self._team.has_prices(current + 1):
                self._team.play(current + 1, int(now), think_seconds, time.time() + seconds_left)
        if books.boundary == current:
            if self._allocator and battle.status == ACTIVE:
                self._chores_end_at = None
                with self._chore("rebalancing"):
                    self._allocator.rebalance(books)
            if battle.is_live:
                self._show_pending(current)

    def _review(self, current: int, now: float) -> None:
        if self._venue.battle.status == ACTIVE:
            for name, review in self._team.review(current, int(now)):
                self._audience.reviewed(name, review)

    def _wind_down(self, current: int) -> None:
        """Play no new round. One that is already decided is still sealed and settled: no result is dropped."""
        with self._store.write() as db:
            battle = battles.get(db, self._venue.battle.id, lock=True)
            decided = battles.newest_decided_round(db, battle.id)
            last_round = max(decided, battle.settled_round, min(current, battle.last_round or current))
            if battle.status != ENDED and (battle.status == ACTIVE or last_round != battle.last_round):
                battles.change(db, battle.id, status=battles.ENDING, last_round=last_round)
        self._venue.refresh()

    @contextmanager
    def _chore(self, job: str) -> Iterator[None]:
        """On a public chain, work that must cost no decision: it may fail, and it stops waiting when one is due."""
        battle, now = self._venue.battle, self._venue.now()
        if battle.is_local:
            yield
            return
        seconds: float = _LONGEST_CHORE_SECONDS
        if self._team.members:
            due = max(battle.grid.round_at(now), self._team.sealed_round) + 1
            seconds = min(seconds, battle.grid.boundary(due) - Window.of(battle.round_seconds).opens - now)
        # One allowance for all the chores of a step, or several stuck keys would add up to a missed round.
        self._chores_end_at = self._chores_end_at or time.time() + max(seconds, _SHORTEST_CHORE_SECONDS)
        with self._setbacks.apart(job), self._venue.arena.node.until(self._chores_end_at):
            yield

    def _check_keys(self, now: float) -> None:
        """Watch each key's balance, finish what it left pending, and send again what a reorganisation undid."""
        node, keys = self._venue.arena.node, self._roles.sending_keys()
        if abs(now - self._balances_read_at) >= MINUTE:
            for key in keys:
                balance = node.balance(key.address)
                is_low = balance < node.policy.low_balance_wei
                problem = f"only {balance / WAD:.4g} of the gas coin is left" if is_low else None
                self._alerts.report(Kind.LOW_GAS, key.address, self._venue.battle.grid.round_at(now), problem)
            self._balances_read_at = now
        for key in keys:
            with self._chore(f"finishing the transactions of {key.address}"):
                self._venue.sender(key).recover()

    def _show_pending(self, current: int) -> None:
        (deposit_usd, _), (redeem_shares, _) = self._venue.arena.index.read("batchesOf", current + 1)
        row = {"battle_id": self._venue.battle.id, "round": current}
        pending = {"pending_deposit_usd": deposit_usd, "pending_redeem_shares": redeem_shares}
        if deposit_usd or redeem_shares:
            with self._store.write() as db:
                update_rows(db, tables.index_rounds, [row | pending], list(pending))
