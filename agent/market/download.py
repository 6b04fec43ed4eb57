"""Downloads a coin's history into a file that a replay reads."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from agent.errors import MettleError
from agent.market.base import NoPriceError
from agent.market.feed import Feed, RateLimitError
from agent.market.series import Series, join
from agent.units import MINUTE, format_duration, iso

MAX_WAITS = 5
"""How often in a row a rate limit is waited out before the next feed is tried."""


class Download(NamedTuple):
    path: Path
    feed: str
    series: Series


def download(
    feeds: Sequence[Feed],
    coin: str,
    span: range,
    folder: Path,
    progress: Callable[[float], object],
    sleep: Callable[[float], object] = time.sleep,
) -> Download:
    """Save the prices of the first feed that has any. `span` holds the times wanted, with the bar as its step."""
    problems = []
    for feed in feeds:
        try:
            series = _fetch(feed, coin, span, progress, sleep)
        except NoPriceError as error:
            problems.append(f"{feed.name}: {error}")
        else:
            return Download(_save(folder, coin, series), feed.name, series)
    raise MettleError(f"cannot download {coin}. {'. '.join(problems)}")


def _fetch(
    feed: Feed, coin: str, span: range, progress: Callable[[float], object], sleep: Callable[[float], object]
) -> Series:
    pages, end, waits = [], span.stop, 0
    while True:
        try:
            for page in feed.history(coin, span.start, end, span.step):
                if len(page.known_at):
                    pages.append(page.take(page.known_at >= span.start))
                    end, waits = int(page.known_at[0]) - 1, 0
                    progress(min((span.stop - end) / (span.stop - span.start), 1))
            break
        except RateLimitError as error:
            waits += 1
            if waits > MAX_WAITS:
                raise
            sleep(min(error.wait_seconds, 10 * MINUTE))
    series = join(pages).thinned(span.step) if pages else None
    if series is None or len(series.known_at) < 2:
        raise NoPriceError("it has no history for these days")
    return series


def _save(folder: Path, coin: str, series: Series) -> Path:
    """The name holds the range, so a later download adds to the folder and a replay joins the two."""
    first, last = iso(series.known_at[0])[:10], iso(series.known_at[-1])[:10]
    path = folder / f"{coin}-USD_{format_duration(series.bar_seconds)}_{first}_{last}.csv"
    unfinished = path.with_name(f".{path.name}.part")
    rows = zip(series.known_at.tolist(), series.prices.tolist(), strict=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with unfinished.open("w", encoding="ascii") as file:
            file.write("known_at,price\n")
            file.writelines(f"{iso(known_at)},{price}\n" for known_at, price in rows)
        unfinished.replace(path)
    except OSError as error:
        raise MettleError(f"cannot write {path}: {error.strerror}") from error
    return path
