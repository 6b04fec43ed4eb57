"""`mettle battle start`, `status` and `end`."""

import argparse
import time
from contextlib import closing
from typing import TYPE_CHECKING

from agent.cli import INTERRUPTED, options, status
from agent.cli.hints import command, repeated_network
from agent.errors import MettleError
from agent.home import Home
from agent.units import format_duration

if TYPE_CHECKING:
    from agent.store.battles import Battle
    from agent.store.database import Store

_POLL_SECONDS = 0.25


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    start = actions.add_parser("start", help="check settings and keys, and create a battle for `run` to play")
    options.add_roster(start)
    options.add_prices(start)
    options.add_network(start)
    options.add_roles(start)
    status.configure(actions.add_parser("status", help="its state, round, balances and health"))
    end = actions.add_parser("end", help="stop the battle, settle what is open, and print the final results")
    end.add_argument("--now", action="store_true", help="close it at the last settled round, and settle nothing")
    options.add_config(end)
    options.add_network(end)
    for action in (start, end):
        options.add_home(action)


def run(args: argparse.Namespace) -> int:
    return {"start": _start, "status": status.run, "end": _end}[args.action](args)


def _start(args: argparse.Namespace) -> int:
    from agent.battle.plan import make_plan
    from agent.cli.terminal import say
    from agent.run import lifecycle
    from agent.run.roles import public_roles
    from agent.run.session import check_brains, find_arena, open_market
    from agent.store.database import Store

    home, plan = Home.find(args.home), make_plan(options.flags(args))
    check_brains(plan)
    arena = find_arena(plan)
    market = open_market(plan, arena)
    roles = public_roles(plan, arena, args.roles) if arena else None
    if roles:
        check_brains(plan, roles)
    with closing(Store(home.store_url)) as store:
        if earlier := lifecycle.unfinished(store):
            raise MettleError(
                f"battle {earlier.id} is unfinished; finish it with `mettle battle end`, or use another --home"
            )
        battle = lifecycle.join(store, plan, market, arena, declared=True)
    duration = plan.settings.duration
    length = f"lasting {format_duration(duration)}" if duration else "until it is ended"
    players = [seat.settings for seat in roles.seats] if roles else plan.settings.agents
    names = ", ".join(agent.name for agent in players) or "no agent of this process"
    for line in (plan.headline(), *market.notes, *(roles.notes if roles else ())):
        say(line)
    say(f"Battle {battle.id} is ready: {names}; a round every {format_duration(battle.round_seconds)}, {length}.")
    again = repeated_network(plan, args)
    print(f"Play it:   {command(f'run --loop{again}', args.home)}")
    print(f"Watch it:  {command('dashboard', args.home)}")
    print(f"End it:    {command(f'battle end{again}', args.home)}")
    return 0


def _end(args: argparse.Namespace) -> int:
    from agent.cli.logs import logging_to
    from agent.cli.results import show_results
    from agent.store import battles
    from agent.store.opening import open_battle

    home = Home.find(args.home)
    with open_battle(home) as (store, battle), logging_to(home):
        with store.write() as db:
            battle = battles.get(db, battle.id, lock=True)
            if battle.status == battles.ENDED:
                print(f"Battle {battle.id} has already ended.")
            elif args.now or not battles.agent_rows(db, battle.id):
                battles.end(db, battle.id)
                print(f"Ended battle {battle.id}, and settled nothing more.")
            else:
                battles.change(db, battle.id, status=battles.ENDING)
        ended = _finish(args, home, store, battle)
        show_results(store, battle.id)
    return 0 if ended else INTERRUPTED


def _finish(args: argparse.Namespace, home: Home, store: "Store", battle: "Battle") -> bool:
    """Let a running loop settle what is open, or do it here when there is none."""
    from agent.battle.health import is_running
    from agent.store import battles

    def newest() -> "Battle":
        with store.read() as db:
            return battles.get(db, battle.id)

    def has_ended() -> bool:
        return newest().status == battles.ENDED

    if has_ended():
        return True
    from agent.cli.broadcast import broadcasting
    from agent.run import lifecycle
    from agent.run.session import Options, find_arena, open_market, open_session
    from agent.store.leases import LeaseHeldError

    waits = ", which takes until its next boundary or two. Ctrl-C is safe, and --now does not wait" * battle.is_live
    print(f"Ending battle {battle.id}: settling what is open{waits}.", flush=True)
    try:
        plan = lifecycle.plan_for(store, battle, options.flags(args))
        arena = find_arena(plan)
        market = open_market(plan, arena)
    except MettleError as error:
        # A running loop has the settings that this command lacks.
        while battle.is_live and is_running(newest(), time.time()):
            time.sleep(_POLL_SECONDS)
        if has_ended():
            return True
        raise MettleError(f"{error}; `mettle battle end --now` closes the battle without settling") from error
    while not has_ended():
        try:
            with (
                open_session(home, store, plan, market, arena, Options(pace_seconds=0, ending=battle)) as session,
                broadcasting(store, session.venue.battle, quiet=False) as audience,
            ):
                return session.play(audience)
        except LeaseHeldError:
            time.sleep(_POLL_SECONDS if battle.is_local else 5)
    return True
