"""`python -m bench [SUITE...]` prints each figure beside its target, as a Markdown table."""

import argparse
import importlib

SUITES = ("gas", "commands", "prices", "thinking", "scale", "pages", "backtest", "index", "luck")
VERDICTS = {None: "", True: "met", False: "MISSED"}

parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
chosen = parser.parse_args().suites or SUITES
if unknown := set(chosen) - set(SUITES):
    parser.error(f"no such suite: {', '.join(sorted(unknown))}")
for suite in chosen:
    print(f"\n### {suite}\n\n| What | Measured | Target | |\n|-|-|-|-|")
    for figure in importlib.import_module(f"bench.{suite}").measure():
        print(f"| {figure.what} | {figure.measured} | {figure.target} | {VERDICTS[figure.met]} |", flush=True)
