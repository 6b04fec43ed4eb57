"""What `mettle deposit` and `mettle withdraw` share."""

import argparse
import re
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING

from agent.cli import options
from agent.home import Home
from agent.units import WAD, iso

if TYPE_CHECKING:
    from agent.run.depositor import Depositor

DEPOSITOR_KEY = "METTLE_DEPOSITOR_KEY"
_DOLLARS = re.compile(r"\$?((?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d{1,6})?)")


def dollars(text: str) -> int:
    match = _DOLLARS.fullmatch(text.strip())
    if not match or not (amount_usd := int(Decimal(match[1].replace(",", "")) * WAD)):
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount of dollars, like 250 or 1,000.50")
    return amount_usd


def configure(parser: argparse.ArgumentParser, amount_help: str) -> None:
    parser.epilog = f"The money is test money. On a public chain the depositor's key is in {DEPOSITOR_KEY}."
    parser.add_argument("target", metavar="index|AGENT|VAULT", help="the index, an agent's name or a vault's address")
    parser.add_argument("amount", nargs="?", type=dollars, metavar="DOLLARS", help=amount_help)
    parser.add_argument("--no-wait", action="store_true", help="request and return; run the command again to claim")
    options.add_config(parser)
    options.add_network(parser)
    options.add_home(parser)
    options.add_battle(parser)


def run(args: argparse.Namespace, request: Callable[["Depositor", bool], int | None]) -> int:
    """`request` is told whether earlier requests were just claimed, and returns its boundary if it made one."""
    from agent.chain.keys import load_key, local_key
    from agent.cli.logs import logging_to
    from agent.cli.terminal import say
    from agent.run.depositor import Depositor, find_fund
    from agent.run.roles import key_lease
    from agent.run.venue import DEPOSITOR
    from agent.run.visit import visit
    from agent.stats import dollars as shown
    from agent.store.leases import hold

    home = Home.find(args.home)
    with logging_to(home if home.has_store else None), visit(home, options.flags(args), args.battle) as (venue, _):
        chain_id = venue.battle.chain_id
        key = local_key(DEPOSITOR) if venue.local else load_key(DEPOSITOR_KEY, "the depositor's private key", chain_id)
        fund = find_fund(venue, args.target)

        def claim(note: str = "") -> bool:
            deposited_usd, withdrawn_usd = depositor.claim()
            if deposited_usd:
                say(f"Deposited {shown(deposited_usd)} in {fund.name}.{note}")
            if withdrawn_usd:
                say(f"Withdrew {shown(withdrawn_usd)} from {fund.name}.{note}")
            return bool(withdrawn_usd)

        with hold(venue.store, [key_lease(key)]):
            depositor = Depositor(venue, venue.sender(key), fund.contract)
            if not venue.local:
                say(f"Using {key.address} on chain {chain_id}. Each transaction waits for its confirmations.")
            withdrew = claim(" That was an earlier request.")
            if boundary := request(depositor, withdrew) or depositor.waiting_for():
                when = f"boundary {boundary}, {iso(venue.battle.grid.boundary(boundary))}"
                claims = "This command, with no amount, claims it later."
                if depositor.paused:
                    say(f"Requested. It is priced at {when}, once the battle is running. {claims}")
                elif args.no_wait:
                    say(f"Requested. It is priced at {when}. {claims}")
                else:
                    say(
                        f"Requested. It is priced at {when}."
                        + f" Waiting; Ctrl-C is safe. {claims}" * venue.battle.is_live
                    )
                    depositor.wait(boundary)
                    claim()
            shares = depositor.shares
            worth = shown(depositor.worth_usd(shares))
            say(f"{key.address} holds {shares / WAD:,.4f} shares of {fund.name}, worth {worth}.")
    return 0
