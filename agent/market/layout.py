"""Finds, in the first lines of a table, which columns hold the time and the price."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from agent.errors import MettleError

SEPARATORS = ",;\t|"
HEAD_LINES = 60

# Column names in lower case, without spaces or punctuation. The first that a header has is the one that is read.
INSTANT_NAMES = ("knownat", "snappedat")
START_NAMES = ("opentime", "timeopen", "starttime", "timeperiodstart", "unix", "unixtimestamp", "unixtime")
TIME_NAMES = ("timestamp", "datetime", "time", "ts", "t")
DAY_NAMES = ("date", "eventdate", "day", "start")
END_NAMES = ("closetime", "timeclose")
PRICE_NAMES = ("close", "closeprice", "priceclose", "closingprice", "closelast", "c", "adjclose", "price", "last")
_ALL_TIME_NAMES = (*INSTANT_NAMES, *START_NAMES, *TIME_NAMES, *DAY_NAMES, *END_NAMES)
_UNIT = re.compile(r"(?<=.)(?:utc|gmt|usdt?|ms)$")
_CLOCK = re.compile(r"\d{1,2}:\d\d(?::\d\d)?(?: ?[AP]M)?")
_CANDLE_CLOSE = 4
"""Without a header, a row starts with the time, open, high, low and close."""

Rows = Sequence[Sequence[str]]


class Layout(NamedTuple):
    separator: str
    first_line: int
    """The first line of data, counted from 0."""
    width: int
    time_columns: tuple[int, ...]
    """One column, or a date's and a time of day's."""
    price_column: int
    time_name: str
    price_name: str
    stamps_open: bool
    """A row's time is the start of a candle, so its price was known only a bar later."""
    other_numbers: list[str]
    """Some cells from beside the time, which can show whether a comma is the decimal mark."""


def find_layout(head: str) -> Layout:
    if "\0" in head:
        raise MettleError("this is not UTF-8 text; save it as CSV in UTF-8")
    lines = re.split(r"\r\n|\r|\n", head)[:HEAD_LINES]
    tables = {separator: [_cells(line, separator) for line in lines] for separator in SEPARATORS}
    for find in (_by_header, _by_position):
        for line in range(len(lines)):
            for separator, rows in tables.items():
                if layout := find(rows, line, separator):
                    return layout
    first = next((line for line in lines if re.search(r"\w.*[,;\t|]", line)), lines[0])
    raise MettleError(
        f"found no time and price columns in {first[:80]!r}; a price file has a header such as date,close, "
        "or rows that start with the time, open, high, low and close"
    )


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _key(name: str) -> str:
    return _UNIT.sub("", re.sub(r"[\W_]", "", name.casefold()))


def _by_header(rows: Rows, line: int, separator: str) -> Layout | None:
    names = list(rows[line])
    keys = [_key(name) for name in names]
    if not set(keys) & set(PRICE_NAMES):
        return None
    if not set(keys) & set(_ALL_TIME_NAMES):
        index = _index_column(names, rows[line + 1 :])
        if index is None:
            return None
        column, name = index
        names[column], keys[column] = name, _key(name)
    time_key = next(key for key in _ALL_TIME_NAMES if key in keys)
    price_key = next((key for key in PRICE_NAMES if key in keys), None)
    if price_key is None:
        return None
    time, price = keys.index(time_key), keys.index(price_key)
    if keys.count(price_key) > 1:
        raise MettleError(f"{keys.count(price_key)} columns are named {names[price]!r}; a file holds one coin")
    dated = [n for n, row in enumerate(rows) if n > line and len(row) > time and re.search(r"\d", row[time])]
    if not dated:
        raise MettleError(f"there are no rows with a time in the column {names[time]!r}")
    data = [rows[n] for n in dated]
    times = (keys.index("date"), time) if "date" in keys and _CLOCK.fullmatch(data[0][time]) else (time,)
    is_sample = price_key in ("price", "last") and "open" not in keys and time_key not in (*START_NAMES, *DAY_NAMES)
    stamps_open = not is_sample and time_key not in (*INSTANT_NAMES, *END_NAMES)
    width = _width(data, names)
    if width <= max(price, *times):
        raise MettleError(f"the rows have fewer fields than the header's {len(names)}")
    others = _others(data, times)
    return Layout(separator, dated[0], width, times, price, repr(names[time]), repr(names[price]), stamps_open, others)


def _index_column(names: Sequence[str], below: Rows) -> tuple[int, str] | None:
    """pandas names its index of times alone on the last row of a header with several, or leaves it unnamed."""
    for row in [row for row in below if any(row)][:2]:
        filled = [(column, cell) for column, cell in enumerate(row[: len(names)]) if cell]
        if len(filled) == 1 and _key(filled[0][1]) in _ALL_TIME_NAMES:
            return filled[0]
    is_dated = not names[0] and any(row and re.match(r"\d{4}-", row[0]) for row in below)
    return (0, "date") if is_dated else None


def _width(data: Rows, names: Sequence[str]) -> int:
    """The rows' usual number of fields, which may differ from the header's only by empty ones at the end."""
    width = Counter(map(len, data)).most_common(1)[0][0]
    if any(names[width:]) or any(any(row[len(names) :]) for row in data if len(row) == width):
        raise MettleError(
            f"the header has {len(names)} fields and the rows have {width}; a number with a comma needs quotes"
        )
    return width


def _by_position(rows: Rows, line: int, separator: str) -> Layout | None:
    if len(rows[line]) <= _CANDLE_CLOSE or not re.match(r"\d", rows[line][0]):
        return None
    # Under a header that is not understood, the order of the columns is anyone's guess.
    if any(sum(bool(re.search(r"[^\W\d]{2}", cell)) for cell in row) > _CANDLE_CLOSE for row in rows[:line]):
        return None
    data = [row for row in rows[line:] if len(row) > _CANDLE_CLOSE]
    times = (0, 1) if _CLOCK.fullmatch(data[0][1]) else (0,)
    price = times[-1] + _CANDLE_CLOSE
    width = Counter(map(len, data)).most_common(1)[0][0]
    if width <= price or 5 * sum(_is_candle(row[len(times) : price + 1]) for row in data) < 4 * len(data):
        return None
    return Layout(separator, line, width, times, price, "column 1", f"column {price + 1}", True, _others(data, times))


def _is_candle(cells: Sequence[str]) -> bool:
    """Whether the last of four numbers lies within the other three, as a close does."""
    try:
        *others, close = (float(_roughly_decimal(cell)) for cell in cells)
    except ValueError:
        return False
    return 0 < min(others) <= close <= max(others) < 1_000_000 * min(others)


def _roughly_decimal(cell: str) -> str:
    """Good enough to compare a row's prices with each other: the last point or comma is the decimal mark."""
    return re.sub(r"[.,](?=.*[.,])|\s", "", cell).replace(",", ".")


def _others(data: Rows, times: Sequence[int]) -> list[str]:
    return [cell for row in data for column, cell in enumerate(row) if column not in times]
