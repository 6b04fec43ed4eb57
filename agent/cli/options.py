"""Flags that several commands share."""

import argparse
from pathlib import Path


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_home(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--home", type=Path, metavar="DIR", help="holds all state (default: METTLE_HOME or .mettle)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_battle(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--battle", type=positive, metavar="ID", help="an earlier battle (default: the newest)")
