"""`mettle deposit`."""

import argparse
from typing import TYPE_CHECKING

from agent.cli import flows
from agent.errors import MettleError
from agent.units import WAD

if TYPE_CHECKING:
    from agent.run.depositor import Depositor


def configure(parser: argparse.ArgumentParser) -> None:
    flows.configure(parser, "drawn from the faucet; with none, claim earlier requests and show what you hold")


def run(args: argparse.Namespace) -> int:
    from agent.contracts.deploy import FAUCET_LIMIT_USD

    if (args.amount or 0) > FAUCET_LIMIT_USD:
        raise MettleError(f"the faucet gives at most ${FAUCET_LIMIT_USD // WAD:,} at a time")

    def request(depositor: "Depositor", _withdrew: bool) -> int | None:
        return depositor.deposit(args.amount) if args.amount else None

    return flows.run(args, request)
