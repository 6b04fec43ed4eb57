"""`mettle backtest`."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.cli import options
from agent.errors import MettleError
from agent.home import Home
from agent.text import one_line, redact
from agent.units import BPS, WAD, iso

if TYPE_CHECKING:
    from agent.backtest.compare import Difference
    from agent.backtest.game import Game
    from agent.backtest.result import Result
    from agent.backtest.setup import Setup
    from agent.store.database import Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It plays what `mettle run` would, with no chain. For a simulated year, add --duration 365d."
    parser.add_argument("--rounds", type=options.positive, metavar="N", help="play at most N rounds")
    options.add_roster(parser)
    options.add_prices(parser, live_help=None)
    versions = "play two config files on the same prices, and say if they differ by more than luck"
    parser.add_argument("--compare", nargs=2, type=Path, metavar=("A", "B"), help=versions)
    parser.add_argument("--report", type=_html_file, metavar="FILE.html", help="also write a report with charts")
    parser.add_argument("--yes", action="store_true", help="let paid models be called, without asking")
    options.add_home(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from agent.backtest.compare import compare, match
    from agent.backtest.result import conclude, headline
    from agent.backtest.setup import set_up

    if args.compare and args.config:
        raise MettleError("--compare names both config files, so leave out --config")
    if args.report and not args.report.parent.is_dir():
        raise MettleError(f"cannot write {args.report}: there is no folder {args.report.parent}")
    setups = [set_up(options.flags(args)._replace(config=path), args.rounds) for path in args.compare or [args.config]]
    pairs = match(*setups) if args.compare else []
    if not args.json:
        print(headline(setups[0].plan), flush=True)

    titles = [f"{side}: {path}" for side, path in zip("AB", args.compare, strict=True)] if pairs else ["Results"]
    games = _play(setups, Home.find(args.home), args.yes)
    played = [conclude(setup.plan, game) for setup, game in zip(setups, games, strict=True)]
    results = dict(zip(titles, played, strict=True))
    differences = compare(played[0], played[1], pairs) if pairs else []
    try:
        if not args.json:
            _show(results, differences)
        else:
            print(json.dumps(_comparison_json(played, differences) if pairs else _json(played[0])))
    finally:  # A pipe that closes early, as into `head`, must not cost the report.
        if args.report:
            _write_report(args.report, results, differences)
    return 0


def _play(setups: Sequence["Setup"], home: Home, agreed: bool) -> list["Game"]:
    """The home is left alone unless there are a model's replies to keep."""
    from agent.cli.logs import logging_to

    with_models = any(setup.plan.settings.uses_models for setup in setups)
    with logging_to(home if with_models else None), ExitStack() as stack:
        if not with_models:
            return [_finish(setup.fresh_game(None)) for setup in setups]
        from agent.store.database import Store

        return _play_models(setups, stack.enter_context(closing(Store(home.store_url))), agreed)


def _play_models(setups: Sequence["Setup"], store: "Store", agreed: bool) -> list["Game"]:
    from agent.backtest.rehearsal import is_paid, rehearse

    finished, estimates = {}, []
    for place, setup in enumerate(setups):
        if any(map(is_paid, setup.plan.settings.agents)):
            outcome = rehearse(setup, store)
            if isinstance(outcome, list):
                estimates += outcome
            else:
                finished[place] = outcome
    for estimate in estimates:
        _tell(str(estimate))
    # Before the question, so that a missing key is found before any money is spent.
    waiting = {place: setup.fresh_game(store) for place, setup in enumerate(setups) if place not in finished}
    if estimates and not agreed:
        _ask(f"${sum(estimate.cost_usd for estimate in estimates):,.2f}")
    return [finished.get(place) or _finish(waiting[place]) for place in range(len(setups))]


def _ask(cost: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise MettleError(f"this backtest is likely to cost {cost}; add --yes to spend it")
    print(f"Spend about {cost}? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise MettleError("stopped, and nothing was spent")


def _finish(game: "Game") -> "Game":
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        bar, shown = progress.add_task("Rounds", total=game.rounds), 0
        for round_ in game.play():
            if round_ - shown >= game.rounds // 1_000:
                progress.update(bar, completed=(shown := round_))
    return game


def _show(results: Mapping[str, "Result"], differences: Sequence["Difference"]) -> None:
    from agent.backtest.compare import Finding
    from agent.cli import terminal

    out = terminal.console()
    for title, result in results.items():
        out.print()
        terminal.show_board(
            out, f"Backtest. {title}, net of fees" if differences else "Backtest, net of fees", result.standings
        )
        terminal.show_index(out, result.index_row)
        for note in (f"Played {result.period}.", *result.notes):
            terminal.say(note)
    if differences:
        table = terminal.new_table("B against A, net of fees", "Agent", "A", "B", "Rounds that differ")
        table.add_column("Finding", overflow="fold")
        for each in differences:
            returns = terminal.gain(each.a_return_bps), terminal.gain(each.b_return_bps)
            table.add_row(terminal.plain(each.name), *returns, f"{each.differing_rounds:,}", each.finding.value)
        out.print()
        out.print(table)
        for each in differences:
            if each.finding is not Finding.SAME:
                terminal.say(f"{each.name}: {each.sentence}")


def _json(result: "Result") -> dict[str, Any]:
    from agent.cli.status import standing_json

    index, grid = result.index_row, result.grid
    return {
        "kind": "backtest",
        "mode": result.plan.mode.value,
        "rounds": result.rounds,
        "round_seconds": grid.round_seconds,
        "start": iso(grid.boundary(1)),
        "end": iso(grid.boundary(result.rounds + 1)),
        **{
            f"{kind}s": [standing_json(each) for each in result.standings if each.kind == kind]
            for kind in ("agent", "baseline", "twin")
        },
        "index": {
            "return_bps": BPS * (index["share_price"] - WAD) / WAD,
            **{name: index[name] / WAD for name in ("total_usd", "cash_usd")},
            "vaults": index["vaults"],
        },
        "notes": result.notes,
    }


def _comparison_json(results: Sequence["Result"], differences: Sequence["Difference"]) -> dict[str, Any]:
    sides = dict(zip("ab", map(_json, results), strict=True))
    return {
        "kind": "backtest",
        "agents": [agent | {"side": side} for side, one in sides.items() for agent in one["agents"]],
        "differences": [each._asdict() | {"sentence": each.sentence} for each in differences],
        **sides,
    }


def _write_report(path: Path, results: Mapping[str, "Result"], differences: Sequence["Difference"]) -> None:
    from agent.backtest.report import render

    try:
        path.write_text(render(results, differences), encoding="utf-8")
    except OSError as error:
        raise MettleError(f"cannot write {path}: {error.strerror}") from error
    _tell(f"Report: {path}")


def _tell(text: str) -> None:
    """Beside the results, so that JSON stays alone on its stream."""
    print(one_line(redact(text)), file=sys.stderr, flush=True)


def _html_file(text: str) -> Path:
    """The ending keeps a slip from overwriting a config or a price file."""
    if not text.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"{text!r} does not end in .html")
    return Path(text)
