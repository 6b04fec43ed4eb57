"""The `mettle` command.

Each command is a module with `configure(parser)` and `run(args) -> int`. A command imports what is slow inside `run`,
so that `--help` and the first line of output are immediate.
"""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from agent.errors import MettleError
from agent.text import one_line, redact

COMMANDS = {
    "run": "play a battle, or resume one",
    "dashboard": "watch battles in a browser",
    "battle": "start a battle, see its status, or end it",
    "backtest": "play history in seconds, on the Python ledger",
    "launch": "enter your own agent in an arena",
    "deposit": "put test dollars into a vault or the index",
    "withdraw": "take test dollars out of a vault or the index",
    "verify": "recompute the record from the chain",
    "sync": "rebuild the store's derived rows from the chain",
    "export": "print decisions, rounds or reviews",
    "prices": "show what a price file holds, or download one",
    "check": "try each configured model, feed and chain once",
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal that lacks a letter is no reason to stop.
    parser = argparse.ArgumentParser(prog="mettle", description="An arena for AI trading agents.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv and argv[0] == name:
            module = importlib.import_module(f"agent.cli.{name}")
            module.configure(command)
    args = parser.parse_args(argv)
    try:
        code: int = module.run(args)
        sys.stdout.flush()
    except MettleError as error:
        print(f"error: {one_line(redact(str(error)))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would otherwise complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return code
