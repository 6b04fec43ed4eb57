"""`mettle verify`."""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli import options
from agent.home import Home

if TYPE_CHECKING:
    from agent.battle.plan import Plan
    from agent.contracts.arena import Arena
    from agent.market.base import Market


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With --network it needs only the chain and deployed.json. It names the first mismatch and exits with 1."
    )
    options.add_config(parser)
    options.add_network(parser)
    parser.add_argument("--export", type=Path, metavar="FILE", help="also check a file from `mettle export decisions`")
    options.add_prices(parser, "also check each mark against the live feeds' history")
    tolerance = "how far a mark may be from the real price, since venues differ (default: 50)"
    parser.add_argument("--tolerance-bps", type=options.positive, default=50, metavar="N", help=tolerance)
    options.add_home(parser)
    options.add_battle(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from agent.battle.books import MismatchError
    from agent.battle.plan import make_plan
    from agent.cli.logs import logging_to
    from agent.run.venue import connect_arena
    from agent.run.visit import stored_battle, visit
    from agent.verify.audit import Witness, audit
    from agent.verify.marks import RealPrices
    from agent.verify.stored import stored_witnesses
    from agent.verify.words import Words

    # Here, prices are what the marks are held against, and not what the battle is played on.
    home, flags = Home.find(args.home), options.flags(args)._replace(prices=(), live=False)
    witnesses: list[Witness] = []
    with logging_to(None), ExitStack() as stack:
        if (battle := stored_battle(home, flags, args.battle)) is None:
            plan, played = make_plan(flags), None
            arena = connect_arena(plan.settings.network)
        else:
            venue, plan = stack.enter_context(visit(home, flags, battle.id))
            arena = venue.arena
            played = range(battle.first_round, battle.settled_round + 1) if battle.status == "ended" else None
            witnesses += stored_witnesses(venue.store, battle)
        if args.export:
            witnesses.append(Words.from_export(args.export, played))
        if args.prices or args.live:
            witnesses.append(RealPrices(_reference(args.prices, plan, arena), args.tolerance_bps))
        try:
            report = audit(arena, witnesses)
        except MismatchError as error:
            if args.json:
                print(json.dumps({"ok": False, "mismatch": str(error)}))
            raise

    counts = report.counts
    if args.json:
        print(json.dumps({"ok": True, "boundary": report.boundary, **counts, "checked": report.witnessed}))
        return 0
    print(f"Verified through boundary {report.boundary:,}, for {counts['vaults']:,} vaults.")
    print(f"{counts['decisions']:,} decisions were sealed before their boundaries.")
    print(
        f"{counts['share_prices']:,} share prices, {counts['scores']:,} scores and "
        f"{counts['index_actions']:,} moves of the index recompute exactly."
    )
    for line in report.witnessed:
        print(line)
    if not args.prices and not args.live:
        print("The marks themselves are taken on trust; --prices or --live holds them against real prices.")
    return 0


def _reference(paths: list[Path], plan: "Plan", arena: "Arena") -> "Market":
    from agent.battle.plan import for_assets
    from agent.market.live import live_market
    from agent.market.replay import replay_market

    settings = for_assets(plan.settings.market, arena.assets)
    return (
        replay_market(paths, settings, arena.grid.round_seconds, arena.grid)
        if paths
        else live_market(settings, arena.grid)
    )
