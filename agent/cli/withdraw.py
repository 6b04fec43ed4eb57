"""`mettle withdraw`."""

import argparse
from typing import TYPE_CHECKING

from agent.cli import flows
from agent.errors import MettleError
from agent.units import WAD

if TYPE_CHECKING:
    from agent.run.depositor import Depositor

_CENT = WAD // 100


def configure(parser: argparse.ArgumentParser) -> None:
    flows.configure(parser, "at the last share price; the next boundary's sets what is paid (default: everything)")


def run(args: argparse.Namespace) -> int:
    from agent.stats import dollars

    def request(depositor: "Depositor", withdrew: bool) -> int | None:
        held = depositor.shares
        # With no amount, an earlier withdrawal is finished first: that must not take out what its owner meant to leave.
        if not args.amount and (withdrew or depositor.waiting_for()):
            return None
        if not held:
            raise MettleError(f"you hold no shares of {args.target}; `mettle deposit` buys some")
        worth_usd = depositor.worth_usd(held)
        if (args.amount or 0) > worth_usd + _CENT:
            raise MettleError(f"your shares are worth {dollars(worth_usd)}; leave the amount out to withdraw them all")
        return depositor.redeem(min(depositor.shares_for(args.amount), held) if args.amount else held)

    return flows.run(args, request)
