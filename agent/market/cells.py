"""Reads a column of text as times or as numbers, and refuses what could be read in two ways."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import SupportsIndex, TypeAlias

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from agent.errors import MettleError
from agent.market.series import Flags, Floats
from agent.units import DAY

EARLIEST, LATEST = 631_152_000, 4_102_444_800
"""1990 and 2100. Between them, the size of a number tells its unit."""
SPREADSHEET_DAYS_TO_1970 = 25_569
MAX_SPELLINGS = 6

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_DECIMAL = r"^[+-]?(?:\d*M(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d{1,3}(?:G\d{3})+)M\d+|\dM\d+[eE][+-]?\d+)$"
"""A number in which the mark M can only be the decimal one, where G would group thousands."""
_DECIMAL_POINT = _DECIMAL.replace("M", r"\.").replace("G", ",")
_DECIMAL_COMMA = _DECIMAL.replace("M", ",").replace("G", r"\.")

Cells: TypeAlias = pa.ChunkedArray
"""Handing Arrow a Python value or a numpy array makes it import pandas, so the usual paths here never do."""


def shown(cells: Cells, row: SupportsIndex) -> str:
    return repr(cells[int(row)].as_py()[:40])


def read_numbers(cells: Cells, neighbours: Sequence[str] = ()) -> Floats:
    """NaN where a cell is not a number. `neighbours` settle whether 1,234 is above a thousand."""
    commas_nearby = any(re.match(_DECIMAL_COMMA, cell) for cell in neighbours)
    if not commas_nearby:
        with suppress(pa.ArrowInvalid):
            return _floats(cells)
    text = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), r"""[\s$'’"]|USDT?""", "")  # noqa: RUF001
    point, comma = _first(text, _DECIMAL_POINT), _first(text, _DECIMAL_COMMA)
    if point and comma:
        raise MettleError(f"its numbers mix decimal points and commas: {point} and {comma}")
    if not point and not comma and commas_nearby == any(re.match(_DECIMAL_POINT, cell) for cell in neighbours):
        if unclear := _first(text, r"^\d+[.,]\d+$" if commas_nearby else r"^\d+,\d+$"):
            raise MettleError(f"{unclear} could have a decimal mark or a thousands mark; write it like 1234.5")
    elif comma or (commas_nearby and not point):
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    return _where(pc.replace_substring(text, ",", ""), _NUMBER, _floats)


def read_times(columns: Sequence[Cells]) -> Floats:
    """Unix seconds, with UTC for a time that names no zone. NaN where a cell has no digit, like `Total`."""
    cells = columns[0] if len(columns) == 1 else pc.binary_join_element_wise(*columns, " ")
    seconds = _iso_times(cells)
    if seconds is None:
        with suppress(pa.ArrowInvalid):
            seconds = _counted_times(_floats(cells))
    if seconds is not None and _is_time(seconds).all():
        return seconds
    return _where(pc.utf8_trim(pc.utf8_normalize(cells, "NFKC"), ' \t"'), r"\d", _checked_times)


def _where(cells: Cells, pattern: str, read: Callable[[Cells], Floats]) -> Floats:
    """`read` for the cells that match, and NaN for the rest."""
    values, chosen = np.full(len(cells), np.nan), pc.match_substring_regex(cells, pattern)
    if len(matching := cells.filter(chosen)):
        values[_flags(chosen)] = read(matching)
    return values


def _checked_times(text: Cells) -> Floats:
    seconds = _any_times(text)
    if not (sound := _is_time(seconds)).all():
        first = shown(text, np.argmin(sound))
        raise MettleError(f"{first} is not a time from 1990 to 2099; write it like 2024-01-31 16:00")
    return seconds


def _is_time(seconds: Floats) -> Flags:
    return (seconds >= EARLIEST) & (seconds < LATEST)


def _any_times(text: Cells) -> Floats:
    if _matches(text[:1], r"^(\d{1,3}([,. ]\d{3})+|\d+)([.,]\d+)?([eE][+-]?\d+)?$")[0]:
        # Points can only group the digits of a Unix time, since it has ten or more.
        grouped = _matches(text[:1], r"^\d{1,3}(\.\d{3}){2}")[0]
        return _counted_times(read_numbers(pc.replace_substring(text, ".", "") if grouped else text))
    text = _year_first(pc.replace_substring_regex(text, r"\s*(UTC|GMT)$", ""))
    seconds = _iso_times(text)
    return _written_times(text) if seconds is None else seconds


def _iso_times(cells: Cells) -> Floats | None:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            # A cast fails only after it has tried every cell, so one cell goes first.
            cells[:1].cast(pa.timestamp("us", zone))
            return _array(cells.cast(pa.timestamp("us", zone)).cast(pa.int64())) / 1e6
    return None


def _counted_times(numbers: Floats) -> Floats:
    """Unix time in seconds down to nanoseconds, a spreadsheet's count of days, or 20240131. Units may vary by row."""
    seconds = numbers.copy()
    for _ in ("milli", "micro", "nano"):
        np.divide(seconds, 1_000, out=seconds, where=seconds >= LATEST)
    days = np.flatnonzero((numbers > 0) & (numbers < 100_000))
    seconds[days] = np.rint((numbers[days] - SPREADSHEET_DAYS_TO_1970) * DAY)
    compact = np.flatnonzero((numbers > 19_000_000) & (numbers < 21_000_000))
    if len(compact):
        seconds[compact] = _written_times(pa.chunked_array([numbers[compact].astype(np.int64)]).cast(pa.string()))
    return seconds


def _year_first(text: Cells) -> Cells:
    """31/01/2024 or 1/31/24 as 2024-01-31. Some date in the column must show which number is the day."""
    text = pc.replace_substring_regex(text, r"^(\d\d?[/.]\d\d?[/.])(\d\d(\s|$))", r"\120\2")
    short = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4})"
    if unclear := _first(text, r"^\d\d?-\d\d?-\d\d(\s|$)"):
        raise MettleError(f"the date order of {unclear} is ambiguous; write dates like 2024-01-31")
    if not (example := _first(text, short)):
        return text
    day_first = _first(text, r"^(1[3-9]|[23]\d)[/.-]\d\d?[/.-]\d{4}")
    month_first = _first(text, r"^\d\d?[/.-](1[3-9]|[23]\d)[/.-]\d{4}")
    if day_first and month_first:
        raise MettleError(f"the date order changes between {day_first} and {month_first}; write dates like 2024-01-31")
    if not day_first and not month_first:
        raise MettleError(
            f"the date order is ambiguous: {example} could have the day or the month first; write dates like 2024-01-31"
        )
    return pc.replace_substring_regex(text, short, r"\3-\2-\1" if day_first else r"\3-\1-\2")


def _written_times(text: Cells) -> Floats:
    """Any other spelling, such as 31 Jan 2024 4:00 PM. Only this needs pandas, which is slow to import."""
    import pandas as pd

    cells, seconds = pd.Series(text.to_pylist(), dtype=str), np.full(len(text), np.nan)
    # pandas would date a bare 16:00 today, and take 2024-13-01 for the 13th of January.
    unread = _matches(text, r"\d{4}|[A-Za-z]{3}") & ~_matches(text, r"^\d{4}[/.-]?(1[3-9]|[2-9]\d)")
    with warnings.catch_warnings():
        # It warns when it cannot guess a spelling. The caller refuses each cell that stays unread.
        warnings.simplefilter("ignore", UserWarning)
        # A spreadsheet leaves midnight out, so a column can have a few spellings. Each pass takes the next.
        for _ in range(MAX_SPELLINGS):
            if not unread.any() or pd.isna(pd.to_datetime(cells[unread].iloc[0], utc=True, errors="coerce")):
                break
            times = pd.to_datetime(cells[unread], utc=True, errors="coerce").dt.tz_localize(None)
            seconds[unread] = (times.to_numpy("datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "s")
            unread &= np.isnan(seconds)
    return seconds


def _floats(cells: Cells) -> Floats:
    cells[:1].cast(pa.float64())
    return _array(cells.cast(pa.float64()))


def _array(cells: Cells) -> Floats:
    return np.concatenate([np.zeros(0), *map(np.from_dlpack, cells.chunks)])


def _matches(cells: Cells, pattern: str) -> Flags:
    return _flags(pc.match_substring_regex(cells, pattern))


def _flags(booleans: Cells) -> Flags:
    return _array(booleans.cast(pa.int8())) > 0


def _first(cells: Cells, pattern: str) -> str | None:
    rows = np.flatnonzero(_matches(cells, pattern))
    return shown(cells, rows[0]) if len(rows) else None
