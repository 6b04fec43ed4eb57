"""`mettle prices FILE` shows what a price file holds; `mettle prices fetch` downloads some."""

import argparse
import json
import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli.options import add_json, positive
from agent.errors import MettleError
from agent.text import one_line
from agent.units import DAY, format_duration, iso, parse_duration

if TYPE_CHECKING:
    from agent.settings.market import MarketSettings

INTERVALS = ("1m", "5m", "15m", "30m", "1h", "4h", "1d")
MAX_DAYS = 7_300
GAPS_LISTED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE|fetch", help="a price file to describe, or `fetch` to download history")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a battle.toml, for its assets and feeds")
    add_json(parser)
    fetch = parser.add_argument_group("fetch", "Downloads every coin that an asset follows, from Bybit or CoinGecko.")
    fetch.add_argument("--days", type=positive, default=365, metavar="N", help="how far back (default: 365)")
    fetch.add_argument("--interval", choices=INTERVALS, default="1h", help="the bar length (default: 1h)")
    fetch.add_argument("--out", type=Path, default=Path("prices"), metavar="DIR", help="the folder (default: prices)")


def run(args: argparse.Namespace) -> int:
    from agent.settings.load import load_settings

    settings = load_settings(args.config).market
    return _fetch(args, settings) if args.file == "fetch" else _describe(Path(args.file), settings, args.json)


def _describe(given: Path, settings: "MarketSettings", as_json: bool) -> int:
    from agent.market.files import match_coin, split_coin
    from agent.market.reader import read_prices
    from agent.market.series import ABSURD_FACTOR

    coin, path = split_coin(given)
    if path.is_dir():
        raise MettleError(f"{path} is a folder; name one file in it, or play them all with --prices on run or backtest")
    series, reading, notes = read_prices(path)
    coin = coin or match_coin(path, settings)
    assets = [asset.symbol for asset in settings.assets if coin in asset.follows]
    interval, gaps = format_duration(series.bar_seconds), series.gaps()
    first, last = ({"known_at": iso(series.known_at[row]), "price": float(series.prices[row])} for row in (0, -1))
    if absurd := len(series.prices) - len(series.plausible().prices):
        notes.append(f"Prices that a replay will not use, for jumping {ABSURD_FACTOR}-fold: {absurd}.")
    if as_json:
        report = {"asset": coin, "used_by": assets, "interval": interval, "rows": len(series.prices)}
        spans = [{"from": iso(start), "to": iso(end)} for start, end in gaps]
        print(json.dumps({**report, "first": first, "last": last, "gaps": spans}))
    else:
        used = f"for {', '.join(assets)}" if assets else "which no asset follows"
        lines = [
            ("Asset", f"{coin}, {used}" if coin else "not clear from the name; pass it to --prices as COIN=PATH"),
            ("Read as", reading),
            ("Interval", interval),
            ("Rows", f"{len(series.prices):,}"),
            ("First", f"{first['price']}, known at {first['known_at']}"),
            ("Last", f"{last['price']}, known at {last['known_at']}"),
            ("Gaps", f"{len(gaps):,}" if gaps else "none"),
            *(("", f"{iso(start)} to {iso(end)}") for start, end in gaps[:GAPS_LISTED]),
            *([("", "--json lists them all")] if len(gaps) > GAPS_LISTED else []),
        ]
        for label, value in lines:
            print(f"{label:<10}{one_line(value)}")
    for note in notes:
        print(f"note: {one_line(note)}", file=sys.stderr)
    return 0


def _fetch(args: argparse.Namespace, settings: "MarketSettings") -> int:
    from rich.console import Console
    from rich.progress import Progress, TaskID

    from agent.market.download import download
    from agent.market.live import FEEDS

    if args.days > MAX_DAYS:
        raise MettleError(f"--days can be at most {MAX_DAYS}")
    now, bar = int(time.time()), parse_duration(args.interval)
    span = range((now - args.days * DAY) // bar * bar, now, bar)
    feeds = [feed(settings, time.time) for feed in FEEDS]
    files, problems = [], []
    with Progress(console=Console(stderr=True), transient=True) as progress:
        for coin, task in [(coin, progress.add_task(coin, total=1)) for coin in settings.coins]:

            def report(done: float, task: TaskID = task) -> None:
                progress.update(task, completed=done)

            try:
                path, feed, series = download(feeds, coin, span, args.out, report)
            except MettleError as error:
                problems.append(str(error))
                continue
            report(1)
            files.append({"coin": coin, "path": str(path), "feed": feed, "rows": len(series.prices)})
    if args.json:
        print(json.dumps({"files": files}))
    elif files:
        for file in files:
            print(one_line("{path}: {rows:,} prices from {feed}".format_map(file)))
        print(one_line(f"Replay them with: mettle run --prices {shlex.quote(str(args.out))}"))
    if problems:
        more = f" ({len(problems) - 1} more failed)" if len(problems) > 1 else ""
        raise MettleError(problems[0] + more)
    return 0
