"""`mettle export`."""

import argparse
import csv
import json
import sys
from collections.abc import Iterable
from typing import Any

from agent.cli import options
from agent.home import Home

_FORMULA_STARTS = ("=", "+", "-", "@")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=("decisions", "rounds", "reviews"), help="one record a line, oldest first")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", dest="format", action="store_const", const="json", help="JSON lines (the default)")
    form.add_argument("--csv", dest="format", action="store_const", const="csv", help="CSV, safe in a spreadsheet")
    options.add_home(parser)
    options.add_battle(parser)


def run(args: argparse.Namespace) -> int:
    from agent.store import exports
    from agent.store.opening import open_battle

    export = {"decisions": exports.export_decisions, "rounds": exports.export_rounds, "reviews": exports.export_reviews}
    with open_battle(Home.find(args.home), args.battle) as (store, battle):
        records = export[args.what](store, battle)
        if args.format == "csv":
            _write_csv(records)
        else:
            sys.stdout.writelines(f"{json.dumps(record)}\n" for record in records)
    return 0


def _write_csv(records: Iterable[dict[str, Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for number, record in enumerate(records):
        if number == 0:
            writer.writerow(record)
        writer.writerow(map(_cell, record.values()))


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text; a number needs none."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if (
        isinstance(value, str)
        and value.lstrip().startswith(_FORMULA_STARTS)
        and not value.removeprefix("-").isdecimal()
    ):
        return f"'{value}"
    return value
