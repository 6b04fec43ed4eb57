"""`mettle run`, which is also `python -m agent.run`."""

import argparse
import shlex
from contextlib import closing
from typing import TYPE_CHECKING

from agent.cli import INTERRUPTED, options
from agent.cli.hints import command, repeated_network
from agent.home import Home
from agent.text import count
from agent.units import Mode

if TYPE_CHECKING:
    from agent.battle.plan import Plan
    from agent.run.session import Session


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no flags, seven rule-based agents play a simulated market, with no key and no network."
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--loop", action="store_true", help="keep playing until stopped")
    length.add_argument("--rounds", type=options.positive, metavar="N", help="play until N rounds are settled")
    options.add_roster(parser)
    options.add_prices(parser)
    options.add_network(parser)
    options.add_roles(parser)
    options.add_home(parser)
    parser.add_argument("--dry-run", action="store_true", help="decide and print; send nothing")
    parser.add_argument("--quiet", action="store_true", help="print results, and not each decision")
    parser.add_argument("--port", type=_port, default=0, help="for the local chain (default: any free one)")
    pace = "pause between rounds on a virtual clock (default: 1 in a battle with no end, or else 0)"
    parser.add_argument("--pace", type=_seconds, metavar="SECONDS", help=pace)


def run(args: argparse.Namespace) -> int:
    from agent.battle.plan import make_plan

    home, flags = Home.find(args.home), options.flags(args)
    if home.has_store:
        from agent.run.lifecycle import resolve_plan

        plan = resolve_plan(home, flags)
    else:
        plan = make_plan(flags)
    print(plan.headline(), flush=True)

    from agent.cli import broadcast, dry_run
    from agent.cli.logs import logging_to
    from agent.cli.results import show_results
    from agent.run.session import Options, check_brains, find_arena, open_market, open_session
    from agent.store.database import Store

    check_brains(plan)
    arena = find_arena(plan)
    market = open_market(plan, arena)
    if args.dry_run:
        return dry_run.play(home, plan, market, args.rounds or 1)
    wanted = Options(args.rounds, args.loop, args.roles, args.port, args.pace)
    with logging_to(home), closing(Store(home.store_url)) as store:
        with open_session(home, store, plan, market, arena, wanted) as session:
            battle = session.venue.battle
            introduce(session)
            with broadcast.broadcasting(store, battle, args.quiet) as audience:
                ended = session.play(audience)
        show_results(store, battle.id)
    _next_steps(args, plan, ended)
    return 0 if ended or args.loop else INTERRUPTED


def introduce(session: "Session") -> None:
    from agent.battle.contestant import roster_notes
    from agent.cli.terminal import say
    from agent.units import format_duration, iso

    venue, market, roles = session.venue, session.market, session.roles
    battle = venue.battle
    for note in (*market.notes, *roles.notes, *roster_notes([seat.settings for seat in roles.seats], market)):
        say(note)
    length = "until stopped"
    if battle.last_round is not None:
        rounds = battle.last_round - battle.first_round + 1
        short = rounds < (session.options.rounds or 0) and battle.last_round + 1 == market.last_boundary
        length = count(rounds, "round") + " (all that the prices allow)" * short
    chain = f"a local chain ({venue.local.kind})" if venue.local else f"chain {battle.chain_id}"
    resumed = f", resumed after round {battle.settled_round}" * (battle.settled_rounds > 0)
    agents = f"{count(len(roles.seats), 'agent')}, " * bool(roles.seats)
    say(
        f"Battle {battle.id} on {chain}: {agents}{length}, one every "
        f"{format_duration(battle.round_seconds)} from {iso(battle.grid.boundary(battle.first_round))}{resumed}."
    )


def _next_steps(args: argparse.Namespace, plan: "Plan", ended: bool) -> None:
    home, network = args.home, repeated_network(plan, args)
    if not ended:
        print(
            f"Stopped. The same command resumes the battle, and `{command(f'battle end{network}', home)}` finishes it."
        )
    print(f"Watch it:        {command('dashboard', home)}")
    if plan.mode is Mode.SIMULATED:
        print(f"On real prices:  {command('prices fetch', None)} && {command('run --prices prices', home)}")
    else:
        paths = shlex.join(map(str, args.prices or plan.price_paths))
        prices = f"--prices {paths}" if paths else "--live"
        print(f"Check it:        {command(f'verify {prices}{network}', home)}")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port")
    return int(text)


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) > 86_400:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, from 0 to a day")
    return float(text)
