"""Flags that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent.battle.plan import Flags

ROLES = ("trader", "reporter", "keeper", "allocator")


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**30:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {2**30 - 1:,}")
    return int(text)


def add_home(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--home", type=Path, metavar="DIR", help="holds all state (default: METTLE_HOME or .mettle)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_battle(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--battle", type=positive, metavar="ID", help="an earlier battle (default: the newest)")


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings, as in docs/configuration.md")


def add_network(parser: argparse.ArgumentParser) -> None:
    help_ = "mantle-sepolia, base-sepolia or RPC URLs, with addresses from deployed.json (default: a local chain)"
    parser.add_argument("--network", nargs="+", default=(), metavar="NAME|URL", help=help_)


def add_prices(parser: argparse.ArgumentParser, live_help: str | None = "play on live prices, in real time") -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--prices", nargs="+", type=Path, default=(), metavar="PATH", help="price files or folders")
    if live_help:
        source.add_argument("--live", action="store_true", help=live_help)


def add_roster(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--preset", choices=("arena", "duel"), help="all seven agents (default), or ZERO against MAX")
    parser.add_argument("--seed", type=int, metavar="N", help="for the simulated market and the coin flip (default: 1)")
    parser.add_argument("--duration", metavar="TIME", help="how long the battle lasts on its own clock, like 24h")


def flags(args: argparse.Namespace) -> "Flags":
    from agent.battle.plan import Flags

    return Flags(**{name: getattr(args, name) for name in Flags._fields if hasattr(args, name)})


def add_roles(parser: argparse.ArgumentParser) -> None:
    help_ = f"on a public chain, any of {', '.join(ROLES)} (default: each that has a key in the environment)"
    parser.add_argument("--roles", nargs="+", choices=ROLES, default=(), metavar="ROLE", help=help_)
