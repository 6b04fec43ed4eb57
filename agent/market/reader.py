"""The one reader of price files. `layout` finds the columns, and `cells` reads them."""

import csv
import gzip
import io
import json
import time
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.csv  # type: ignore[import-untyped]

from agent.errors import MettleError
from agent.market.cells import read_numbers, read_times, shown
from agent.market.layout import Layout, find_layout
from agent.market.series import Floats, Ints, Series, in_range
from agent.units import DAY, HOUR, MINUTE, format_duration, iso

MAX_BYTES = 2**30
MAX_JSON_BYTES = 2**28
HEAD_BYTES = 2**16
USUAL_BARS = (MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, DAY, 7 * DAY)
LONGEST_BAR = 31 * DAY
OTHER_BAR_RUN = 12
"""This many equal steps in a row are another bar length, not gaps."""
JSON_WRAPPERS = ("prices", "data", "result", "list", "candles")


class PriceFile(NamedTuple):
    series: Series
    """Never empty."""
    reading: str
    """Which columns were read, and what their times were taken to mean."""
    notes: list[str]
    """Rows that were left out, and why."""


def read_prices(path: Path, now: float | None = None) -> PriceFile:
    """Read CSV or JSON, plain, zipped or gzipped. A candle that has not closed by `now` is left out."""
    try:
        return _read(_content(path), path.suffix.lower() == ".json", time.time() if now is None else now)
    except MettleError as error:
        raise MettleError(f"{path}: {error}") from error


def _read(content: pa.Buffer, named_json: bool, now: float) -> PriceFile:
    head = _head(content)
    if not head.strip():
        raise MettleError("the file is empty")
    if named_json or head.lstrip().startswith(("[", "{")):
        content = _json_as_csv(content)
        head = _head(content)
    layout = find_layout(head)
    notes: list[str] = []
    table = _table(content, layout, notes)
    *time_cells, price_cells = table.columns
    stamps, prices = read_times(time_cells), read_numbers(price_cells, layout.other_numbers)
    dated, priced = ~np.isnan(stamps), in_range(prices)
    if not priced.any():
        example = f"; the first is {shown(price_cells, 0)}" if len(prices) else ""
        raise MettleError(f"{layout.price_name} holds no usable price in dollars{example}")
    if len(lost := np.flatnonzero(priced & ~dated)):
        notes.append(f"Rows left out for having no time: {len(lost)}, the first priced {shown(price_cells, lost[0])}.")
    if len(lost := np.flatnonzero(dated & ~priced)):
        first = f"{shown(price_cells, lost[0])} at {iso(stamps[lost[0]])}"
        notes.append(f"Rows left out for having no usable price: {len(lost)}, the first {first}.")
    if not dated.all():
        stamps, prices = stamps[dated], prices[dated]
    series, meaning = _series(stamps, prices, layout)
    closed = int(np.searchsorted(series.known_at, now, "right"))
    if not closed:
        raise MettleError(f"every price is from the future, the first from {iso(series.known_at[0])}")
    if closed < len(series.known_at):
        notes.append(f"Rows left out for not having closed yet: {len(series.known_at) - closed}.")
    reading = f"price from {layout.price_name}; {layout.time_name} is {meaning}"
    return PriceFile(series.take(slice(closed)), reading, notes)


def _content(path: Path) -> pa.Buffer:
    try:
        _check_size(path.stat().st_size, MAX_BYTES)
        if path.suffix.lower() == ".zip":
            return _owned(_unzipped(path))
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return _owned(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise MettleError(f"cannot be read: {error.strerror or error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise MettleError(f"cannot be unpacked: {error}") from error


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if m.file_size and not m.filename.startswith(("__MACOSX", "."))]
        if len(members) != 1:
            raise MettleError(f"the archive holds {len(members)} files, not one; unpack it and pass the folder")
        _check_size(members[0].file_size, MAX_BYTES)
        with archive.open(members[0]) as file:
            return file.read(MAX_BYTES + 1)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise MettleError(f"it holds over {limit // 2**20:,} MB; split it, and pass the folder")


def _owned(content: bytes) -> pa.Buffer:
    """A copy in Arrow's memory. Its threads would need the interpreter to let go of Python's, even during exit."""
    _check_size(len(content), MAX_BYTES)
    stream = pa.BufferOutputStream()
    stream.write(content)
    # Arrow finds no columns in a file whose only row has no line end.
    stream.write(b"" if content.endswith(b"\n") else b"\n")
    return stream.getvalue()


def _head(content: pa.Buffer) -> str:
    return str(content[:HEAD_BYTES].to_pybytes(), "utf-8-sig", "replace")


def _json_as_csv(content: pa.Buffer) -> pa.Buffer:
    """A JSON list of rows or records as a table, so that one set of rules reads both."""
    _check_size(content.size, MAX_JSON_BYTES)
    try:
        rows, key = json.loads(content.to_pybytes(), parse_float=str, parse_int=str), None
    except (ValueError, RecursionError) as error:
        raise MettleError(f"not valid JSON: {error}") from error
    while isinstance(rows, dict):
        lowered = {name.lower(): value for name, value in rows.items()}
        key = next((name for name in JSON_WRAPPERS if name in lowered), "")
        rows = lowered[key] if key else None
    if isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows):
        names = list(rows[0])[:64]
        rows = [names, *([row.get(name) for name in names] for row in rows)]
    elif not isinstance(rows, list) or not rows or not all(isinstance(row, list) for row in rows):
        raise MettleError("the JSON holds no list of candles or prices")
    elif key == "prices" and len(rows[0]) == 2:
        rows = [["known_at", "price"], *rows]
    text = io.StringIO()
    csv.writer(text).writerows([cell if isinstance(cell, str) else "" for cell in row] for row in rows)
    return _owned(text.getvalue().encode(errors="replace"))


def _table(content: pa.Buffer, layout: Layout, notes: list[str]) -> pa.Table:
    """The time columns and then the price column, as text."""
    names = [str(column) for column in range(layout.width)]
    wanted = [names[column] for column in (*layout.time_columns, layout.price_column)]
    convert = pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string()))
    # A title above the table may hold a stray quote or empty lines, so it is cut off rather than parsed.
    lines = content[:HEAD_BYTES].to_pybytes().splitlines(keepends=True)
    body = content[sum(map(len, lines[: layout.first_line])) :]
    ragged: list[str] = []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        if any(character.isdigit() for character in row.text):
            ragged.append(row.text)
        return "skip"

    def parse(*, forgiving: bool) -> pa.Table:
        options = pyarrow.csv.ReadOptions(column_names=names, use_threads=not forgiving)
        rules = pyarrow.csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=skip if forgiving else None)
        return pyarrow.csv.read_csv(source, options, rules, convert)

    try:
        source = pa.BufferReader(body)
        return parse(forgiving=False)
    except pa.ArrowInvalid:
        source = pa.BufferReader(str(body.to_pybytes(), errors="replace").encode())
    try:
        table = parse(forgiving=True)
    except pa.ArrowInvalid as error:
        raise MettleError(f"not a table: {str(error)[:200]}") from error
    if swallowed := next((text for text in ragged if "\n" in text.strip()), None):
        raise MettleError(f"a quote is never closed in the row {swallowed[:60]!r}")
    if ragged and len(ragged) >= table.num_rows:
        raise MettleError(f"most rows do not have {layout.width} fields, such as {ragged[0][:60]!r}")
    if ragged:
        notes.append(
            f"Rows left out for not having {layout.width} fields: {len(ragged)}, the first {ragged[0][:60]!r}."
        )
    return table


def _series(stamps: Floats, prices: Floats, layout: Layout) -> tuple[Series, str]:
    """Rows as a series, each at the time its price became known, and what the file's own times were taken to mean."""
    seconds = stamps.astype(np.int64)
    if not (seconds[1:] > seconds[:-1]).all():
        seconds, prices = _in_order(seconds, prices)
    usable = in_range(prices)
    if len(seconds) < 2 or not usable.any():
        raise MettleError("it needs at least two rows with a time and a price")
    bar_seconds = _bar_seconds(seconds)
    if seconds[0] % MINUTE == 59 and (seconds % MINUTE == 59).all():
        seconds, meaning = seconds + 1, "the last instant of a candle"
    elif layout.stamps_open:
        _check_one_bar_length(seconds, bar_seconds)
        seconds, meaning = seconds + bar_seconds, "the start of a candle"
    else:
        meaning = "the instant of the price"
    series = Series(seconds, prices, bar_seconds)
    return (series if usable.all() else series.take(usable)), meaning


def _in_order(seconds: Ints, prices: Floats) -> tuple[Ints, Floats]:
    if (seconds[1:] < seconds[:-1]).all():
        return seconds[::-1].copy(), prices[::-1].copy()
    order = np.lexsort((~in_range(prices), seconds))
    seconds, prices = seconds[order], prices[order]
    repeats = np.diff(seconds, prepend=-1) == 0
    if (conflicts := repeats & in_range(prices) & (prices != np.roll(prices, 1))).any():
        row = np.argmax(conflicts)
        raise MettleError(
            f"{iso(seconds[row])} has two prices, {prices[row - 1]} and {prices[row]}; "
            "a file holds one coin, with one row for each time, in UTC or with its offset"
        )
    return seconds[~repeats], prices[~repeats]


def _bar_seconds(seconds: Ints) -> int:
    steps = np.diff(seconds)
    if 2 * np.count_nonzero(steps == steps[0]) > len(steps):
        bar = int(steps[0])
    elif not (steps % MINUTE).any():
        lengths, counts = np.unique(steps, return_counts=True)
        bar = int(lengths[np.argmax(counts)])
    else:
        bar = int(np.quantile(steps, 0.5, method="lower"))
    if bar > LONGEST_BAR:
        raise MettleError(f"its rows are {bar // DAY} days apart; write dates like 2024-01-31, at least one a month")
    # Samples are taken about once a bar, never exactly.
    return next((usual for usual in USUAL_BARS if abs(bar - usual) <= usual / 10), bar)


def _check_one_bar_length(opens: Ints, bar_seconds: int) -> None:
    """A daily candle taken for an hourly one would be known 23 hours too early."""
    steps = np.diff(opens)
    long = np.flatnonzero(steps > 1.5 * bar_seconds)
    run_starts = np.flatnonzero((np.diff(long, prepend=-2) != 1) | (np.diff(steps[long], prepend=0) != 0))
    if len(runs := run_starts[np.diff(run_starts, append=len(long)) >= OTHER_BAR_RUN]):
        row = long[runs[0]]
        raise MettleError(
            f"it has candles of {format_duration(bar_seconds)} and, from {iso(opens[row])}, "
            f"of {format_duration(int(steps[row]))}; keep one length in a file"
        )
