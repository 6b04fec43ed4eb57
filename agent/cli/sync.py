"""`mettle sync`."""

import argparse

from agent.cli import options
from agent.home import Home


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Rationales, reviews, messages and twins are not on the chain, and are left as they are."
    links = "also find outsiders' transaction hashes in the logs, which is slow on a hosted node"
    parser.add_argument("--links", action="store_true", help=links)
    options.add_config(parser)
    options.add_network(parser)
    options.add_home(parser)
    options.add_battle(parser)


def run(args: argparse.Namespace) -> int:
    from agent.cli.logs import logging_to
    from agent.run.lifecycle import stored_plan
    from agent.run.sync import find_links, rebuild
    from agent.run.visit import visit

    home = Home.find(args.home)
    with logging_to(home if home.has_store else None), visit(home, options.flags(args), args.battle) as (venue, _):
        rebuild(venue, stored_plan(venue.store, venue.battle).settings)
        print(f"Rebuilt battle {venue.battle.id} from the chain: {venue.battle.settled_rounds:,} settled rounds.")
        if args.links and not venue.local:
            print(f"Found {find_links(venue):,} transactions.")
    return 0
