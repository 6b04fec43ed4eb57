"""Puts a run together: the battle, its chain, this process's roles and leases, and how long to play."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from agent.battle.plan import SIMULATED_ROUNDS, Plan
from agent.brain.build import build_brain, build_model
from agent.brain.calls import MemoryCalls
from agent.contracts.arena import Arena
from agent.errors import MettleError
from agent.home import Home
from agent.market.base import Market
from agent.run import lifecycle
from agent.run.alerts import webhook_url
from agent.run.loop import Loop
from agent.run.roles import Roles, local_roles, public_roles
from agent.run.runner import Audience, Runner, Window
from agent.run.venue import Venue, connect_arena, open_venue
from agent.store import battles
from agent.store.battles import ACTIVE, Battle
from agent.store.database import Store
from agent.store.leases import Lease, hold
from agent.text import read_secret
from agent.units import Mode

log = logging.getLogger(__name__)

DEFAULT_ROUNDS = {Mode.SIMULATED: SIMULATED_ROUNDS, Mode.REPLAY: None, Mode.LIVE: 1}
"""With neither --rounds nor --loop."""
LOCAL_LEASE = "the local battle"
ENDLESS_PACE_SECONDS = 1.0


class Options(NamedTuple):
    rounds: int | None = None
    loop: bool = False
    roles: Collection[str] = ()
    port: int = 0
    pace_seconds: float | None = None
    ending: Battle | None = None
    """The battle to finish, for `battle end`, which must never start a new one."""


class Session(NamedTuple):
    venue: Venue
    plan: Plan
    market: Market
    roles: Roles
    lease: Lease
    options: Options

    def play(self, audience: Audience) -> bool:
        """True when the battle has ended, False when the user stopped the loop."""
        pace = self.options.pace_seconds
        if pace is None:
            # Unhurried when it has no end, so that people can watch and the disk does not fill.
            pace = ENDLESS_PACE_SECONDS if self.venue.battle.last_round is None else 0

        def start_runner() -> Runner:
            return Runner(self.venue, self.plan, self.market, self.roles, audience)

        battle_id = self.venue.battle.id
        log.info("battle %d: started. %s", battle_id, " ".join(self.roles.notes))
        try:
            ended = Loop(self.venue, self.lease, start_runner, pace).run()
        except MettleError as error:
            log.info("battle %d: stopped by an error: %s", battle_id, error)  # The caller tells the terminal.
            raise
        log.info("battle %d: %s", battle_id, "ended" if ended else "stopped")
        return ended


def check_brains(plan: Plan, roles: Roles | None = None) -> None:
    """Find a missing key or class now, before there is a battle to be left unfinished. It calls nothing.

    On a public chain a process needs only the brains that its `roles` use, so none until those are known.
    """
    webhook_url()
    agents, announces = list(plan.settings.agents), True
    if not plan.settings.network.is_local:
        agents, announces = ([seat.settings for seat in roles.seats], bool(roles.keeper)) if roles else ([], False)
    for name, settings in [("announcer", plan.settings.announcer)] * announces + [(a.name, a.brain) for a in agents]:
        try:
            build_brain(settings, "momentum", build_model(settings, MemoryCalls()))
        except MettleError as error:
            raise MettleError(f"{name}: {error}") from error
    for agent in agents:
        if agent.mirror and agent.mirror.real_money:
            if plan.mode is not Mode.LIVE:
                raise MettleError(f"{agent.name}: mirror.real_money needs live prices (--live)")
            read_secret(str(agent.mirror.api_key_env), f"the Bankr key of {agent.name}")


def find_arena(plan: Plan) -> Arena | None:
    """The public arena that the plan names, checked. None for the local chain."""
    return None if plan.settings.network.is_local else connect_arena(plan.settings.network)


def open_market(plan: Plan, arena: Arena | None, now: Callable[[], float] = time.time) -> Market:
    return plan.open_market(arena.grid, arena.assets, now) if arena else plan.open_market()


@contextmanager
def open_session(
    home: Home, store: Store, plan: Plan, market: Market, arena: Arena | None, options: Options
) -> Iterator[Session]:
    if arena is None and options.roles:
        raise MettleError("--roles splits the work on a public chain; on the local chain one process does it all")
    roles = public_roles(plan, arena, options.roles, may_watch=bool(options.ending)) if arena else None
    if roles and not options.ending:
        check_brains(plan, roles)
    with ExitStack() as stack:
        lease = stack.enter_context(hold(store, roles.leases() if roles else [LOCAL_LEASE]))
        battle = lifecycle.join(store, plan, market, arena, ending=options.ending)
        venue = stack.enter_context(open_venue(home, store, battle, plan.settings, arena, options.port, plays=True))
        if venue.local and venue.local.attached:
            raise MettleError("another mettle command has this battle's chain open; try again when it has finished")
        if battle.is_live:
            market = plan.open_market(battle.grid, battle.assets, venue.now)
        _schedule(venue, plan, market, options)
        yield Session(venue, plan, market, roles or local_roles(plan, venue.arena), lease, options)


def _schedule(venue: Venue, plan: Plan, market: Market, options: Options) -> None:
    """Fix the battle's first round, if it has never been played, and its last."""
    now = venue.read_clock()
    with venue.store.write() as db:
        battle = battles.get(db, venue.battle.id, lock=True)
        first, unplayed = battle.first_round, battle.heartbeat_at is None
        if battle.is_live and unplayed and not battles.agent_rows(db, battle.id):
            # The first round in which there is still time to think.
            first = battle.grid.round_at(now + Window.of(battle.round_seconds).thinking_ends + 1) + 1
            battles.change(db, battle.id, first_round=first, settled_round=first - 1, heartbeat_at=int(time.time()))
        # With no word on its length, a process that joins a shared battle must not cut it short for the others.
        joins = not (battle.is_local or unplayed or options.rounds or plan.settings.duration)
        if battle.status == ACTIVE and not joins:
            last = _last_round(first, battle.last_round, plan, market, options, shared=not battle.is_local)
            battles.change(db, battle.id, last_round=last and max(last, battles.newest_decided_round(db, battle.id)))
    venue.refresh()


def _last_round(
    first: int, stored: int | None, plan: Plan, market: Market, options: Options, *, shared: bool
) -> int | None:
    counts = [options.rounds, plan.settings.duration_rounds(market.grid.round_seconds)]
    limits = [first + count - 1 for count in counts if count]
    if stored and not options.rounds and (shared or not options.loop):
        limits.append(stored)
    if not limits and not options.loop and (count := DEFAULT_ROUNDS[plan.mode]):
        limits.append(first + count - 1)
    if market.last_boundary is not None:
        limits.append(market.last_boundary - 1)
    return min(limits, default=None)
