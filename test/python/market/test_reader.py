import gzip
import json
import time
import zipfile
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.errors import MettleError
from agent.market import reader
from agent.market.reader import read_prices
from agent.units import DAY, HOUR, iso

JAN_14 = 1_705_190_400
CLOSES = [1234.5, 1240.25, 1199.0]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")

    def read(content, name="BTC.csv", now=None):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_prices(folder / name, now)

    return read


def rows(file):
    return list(zip(file.series.known_at.tolist(), file.series.prices.tolist(), strict=True))


def table(header, row, days=(13, 14, 15)):
    """Daily candles for 13 to 15 January 2024, in the given spelling."""
    lines = []
    for day, close in zip(days, CLOSES, strict=True):
        grouped = f"{close:,.2f}"
        fields = {"d": day, "s": JAN_14 + (day - 14) * DAY, "p": close, "serial": 45_291 + day, "next": day + 1}
        lines.append(row.format(**fields, us=grouped, eu=grouped.translate(str.maketrans(",.", ".,"))))
    return "\n".join([header, *lines] if header else lines) + "\n"


CLEAN = table("Date,Close", "2024-01-{d},{p}")
EXPECTED = [(JAN_14 + n * DAY, close) for n, close in enumerate(CLOSES)]
SPELLINGS = {
    "plain": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title and fence": '```csv\nBitcoin, the "daily\n\n' + CLEAN + "   \n,\n```\n",
    "not utf-8 elsewhere": table("Date,Close,Währung", "2024-01-{d},{p},ä").encode("cp1252"),
    "units row": table("Date,Close\n,USD", "2024-01-{d},{p}"),
    "spaces": table("DATE , Close (USD) ", "2024-01-{d} , {p} "),
    "separator after rows only": table("Date,Close", "2024-01-{d},{p},"),
    "tabs and other order": table("close\tnote\tdate", "{p}\ta, b\t2024-01-{d}"),
    "european": table("sep=;\nDate;Close", "{d}.01.2024;{eu}"),
    "dollars": table("Date,Close/Last", '01/{d}/2024,"${us}"'),
    "two-digit year": table("Date,Close", "1/{d}/24 0:00,{p}"),
    "month name": table("Date,Close", '"Jan {d}, 2024",{p}'),
    "twelve-hour clock": table("Date,Close", "1/{d}/2024 12:00:00 AM,{p}"),
    "excel's month name": table("Date,Close", "{d}-Jan-24,{p}"),
    "year and slashes": table("Date,Close", "2024/1/{d},{p}"),
    "compact date": table("Date,Close", "202401{d},{p}"),
    "spreadsheet serial": table("Date,Close", "{serial},{p}"),
    "date and time apart": table("Date,Time,Close", "2024.01.{d},00:00,{p}"),
    "unnamed index": table(",Open,Close", "2024-01-{d},1,{p}"),
    "row numbers": table(",timestamp,close", "{d},{s},{p}"),
    "nanoseconds": table("ts,close", "{s}000000000,{p}"),
    "end of the candle": table("timestamp,close", "2024-01-{d}T23:59:59.999Z,{p}"),
    "tradingview seconds": table("time,open,high,low,close,Volume MA", "{s},1,1,1,{p},NaN"),
    "tradingview offset": table("time,open,high,low,close", "2024-01-{d}T09:00:00+09:00,1,1,1,{p}"),
    "binance spot": table("", "{s}000,{p},1300,1100,{p},5,{s}999,6,7,8,9,0"),
    "binance futures": table("open_time,open,high,low,close,volume,close_time", "{s}000,1,1,1,{p},5,{s}999"),
    "coingecko older": table("snapped_at,price,market_cap", "2024-01-{next} 00:00:00 UTC,{p},5"),
    "coingecko 2026": table("event_date,close_price_usd,market_cap_usd", "2024-01-{d} 00:00:00 UTC,{p},5"),
    "yahoo": table("Date,Open,High,Low,Close,Adj Close,Volume", "2024-01-{d},1,1,1,{p},2,3"),
    "yfinance": table("Price,Close,Open\nTicker,BTC-USD,BTC-USD\nDatetime,,", "2024-01-{d} 00:00:00+00:00,{p},1"),
    "yfinance rearranged": table("Close,Price\nBTC-USD,Ticker\n\n,Date", "{p},2024-01-{d}"),
    "a title that names a price": table("Bitcoin,Price\nDate,Open,Close", "2024-01-{d},1,{p}"),
    "cryptodatadownload": table("https://example.com\nunix,date,symbol,close", "{s},2024-01-{d},BTC/USD,{p}"),
    "json records": json.dumps([{"t": at - DAY, "c": price} for at, price in EXPECTED]),
    "coingecko reply": json.dumps({"data": {"prices": [[at * 1000, price] for at, price in EXPECTED]}}, indent=2),
    "bybit reply": json.dumps({"result": {"list": [[f"{t - DAY}000", *[str(p)] * 6] for t, p in EXPECTED[::-1]]}}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_prices_at_the_same_times(read, spelling):
    file = read(SPELLINGS[spelling])
    assert (rows(file), file.series.bar_seconds, file.notes) == (EXPECTED, DAY, [])


def test_archives_are_read_without_unpacking(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "BTC.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("BTC.csv", SPELLINGS["binance spot"])
        archive.writestr("__MACOSX/._BTC.csv", "x")
    assert rows(read_prices(tmp_path / "BTC.ZIP")) == EXPECTED
    assert rows(read(gzip.compress(CLEAN.encode()), "BTC.csv.gz")) == EXPECTED


def test_an_archive_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 2**20)
    with pytest.raises(MettleError, match="over 1 MB"):
        read(gzip.compress(b"0" * 2**21), "BTC.csv.gz")


@pytest.mark.parametrize("hours", [(12, 11, 11, 10), (11, 11, 10)])
def test_candles_reversed_doubled_or_unfinished_are_dropped_by_closing_time(read, hours):
    file = read("time,close\n" + "".join(f"{JAN_14 + h * HOUR},{h}\n" for h in hours), now=JAN_14 + 12 * HOUR + 1200)
    assert rows(file) == [(JAN_14 + 11 * HOUR, 10), (JAN_14 + 12 * HOUR, 11)]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("stamps", [("1735686000000", "1735689600000000"), ("31 Dec 2024 23:00", "1 Jan 2025")])
def test_neither_a_change_of_unit_nor_the_local_zone_shifts_times(read, monkeypatch, zone, stamps):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        file = read("".join(f"{stamp},1,1,1,1,1\n" for stamp in stamps))
    time.tzset()
    assert [iso(at - HOUR) for at, _ in rows(file)] == ["2024-12-31T23:00:00Z", "2025-01-01T00:00:00Z"]


@pytest.mark.parametrize("absurd", ["null", "0", "4e60", "-5", "NaN", "inf", "", '""', "#N/A", "about 12"])
def test_an_impossible_price_is_left_out_with_a_note(read, absurd):
    file = read(CLEAN.replace("1240.25", absurd))
    assert (rows(file), file.series.bar_seconds) == (EXPECTED[::2], DAY)
    assert "no usable price: 1" in file.notes[0] and "2024-01-14" in file.notes[0]


@pytest.mark.parametrize(("extra", "note"), [("Total,3673.75\n", "no time: 1"), ("2024-01-1", "not having 2 fields")])
def test_a_total_or_a_cut_off_row_is_left_out_with_a_note(read, extra, note):
    file = read(CLEAN + extra)
    assert rows(file) == EXPECTED
    assert note in file.notes[0]


def test_other_columns_settle_whether_a_mark_groups_thousands(read):
    assert rows(read("Date;Close;Vol\n2024-01-13;1.234;0,5\n2024-01-14;1.235;1,25"))[0][1] == 1234
    assert rows(read("Date;Close;Vol\n2024-01-13;1,234;0,5\n2024-01-14;1,235;1,25"))[0][1] == 1.234
    assert rows(read("Date;Close;Vol\n2024-01-13;1,234;0.5\n2024-01-14;1,235;1.25"))[0][1] == 1234


TWO_LENGTHS = [*range(0, 20 * DAY, DAY), *range(20 * DAY, 23 * DAY, HOUR)]
REFUSED = [
    ("", "empty"),
    ("Date,Close\n", "no rows"),
    ("Date,Close\n2024-01-13,5\n", "at least two rows"),
    (CLEAN.encode("utf-16"), "not UTF-8"),
    ("<html><body>Sign in</body></html>", "no time and price columns"),
    (table("Date,Open,High,Low,Schluss,Volume", "2024-01-{d},{p},{p},{p},{p},1"), "no time and price columns"),
    (table("", "{s},1220,1221,1222,900,5"), "no time and price columns"),
    (table("Date,Close", "0{d}/02/2024,{p}", days=(1, 2, 3)), "ambiguous: '01/02/2024'"),
    (table("Date,Close", "24-01-{d},{p}"), "ambiguous"),
    ("Date,Close\n13/01/2024,1\n01/14/2024,2\n", "date order changes"),
    (CLEAN.replace("01-14", "02-30"), "'2024-02-30' is not a time"),
    (CLEAN.replace("01-14", "14-01"), "'2024-14-01' is not a time"),
    (table("Date,Close", "2024-01-{d} 00:00 EST,{p}"), "EST' is not a time"),
    (table("time,close", "{d}:00,{p}"), "'13:00' is not a time"),
    (table("time,close", "{d},{p}"), "'13' is not a time"),
    ("Date;Close\n2024-01-13;1,234\n2024-01-14;1,235\n", "'1,234' could have"),
    ("Date;Close\n2024-01-13;1,5\n2024-01-14;1.5\n", "mix decimal points and commas"),
    (table("Date,Close", "2024-01-{d},{us}"), "needs quotes"),
    (table("Date,Close", "2024-01-{d},€{p}"), "no usable price in dollars"),
    (table("Date,Close,Close", "2024-01-{d},{p},1"), "2 columns are named 'Close'"),
    (CLEAN + "2024-01-14,7\n", "2024-01-14T00:00:00Z has two prices"),
    (CLEAN.replace("2024", "2098"), "from the future"),
    ("time,close\n" + "".join(f"{JAN_14 + at},1\n" for at in TWO_LENGTHS), "candles of 1h and, from"),
    ('{"status": {"error_code": 429}}', "no list of candles"),
    ("[[1,2],", "not valid JSON"),
    ("[" * 100_000, "not valid JSON"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_what_cannot_be_read_safely_is_refused_by_its_cause(read, content, cause):
    with pytest.raises(MettleError, match=r"BTC\.csv: ") as refusal:
        read(content)
    assert cause in str(refusal.value)


def sound_or_refused(read, content, name="BTC.csv"):
    try:
        series = read(content, name).series
    except MettleError:
        return
    assert len(series.prices) == len(series.known_at) > 0 and series.bar_seconds > 0
    assert (np.diff(series.known_at) > 0).all() and (series.prices > 0).all() and np.isfinite(series.prices).all()


SCRAPS = st.sampled_from([b"", b'"', b",", b";", b"\n", b"\r", b"-", b".", b"9" * 20, b"e999", b"/", b":", b"\xff"])
EDITS = st.lists(st.tuples(st.integers(0, 400), st.integers(0, 12), SCRAPS | st.binary(max_size=3)), max_size=4)


def damaged(content, edits):
    content = content.encode() if isinstance(content, str) else content
    for place, length, scrap in edits:
        place %= len(content) + 1
        content = content[:place] + scrap + content[place + length :]
    return content


@settings(max_examples=600)
@given(st.sampled_from(list(SPELLINGS.values())), EDITS)
def test_no_damaged_file_crashes_the_reader(read, content, edits):
    sound_or_refused(read, damaged(content, edits))


@settings(max_examples=150)
@given(EDITS, st.sampled_from([zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]))
def test_no_damaged_archive_crashes_the_reader(read, tmp_path_factory, edits, method):
    path = tmp_path_factory.getbasetemp() / "whole.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("BTC.csv"), CLEAN, method)
    sound_or_refused(read, damaged(path.read_bytes(), edits), "BTC.zip")
    sound_or_refused(read, damaged(gzip.compress(CLEAN.encode(), mtime=0), edits), "BTC.gz")


KEYS = st.sampled_from(["prices", "data", "time", "close", ""])
VALUES = st.none() | st.floats() | st.integers() | st.text(max_size=5) | st.integers(JAN_14, JAN_14 + 9)
JSON = st.recursive(VALUES, lambda inner: st.lists(inner, max_size=6) | st.dictionaries(KEYS, inner), max_leaves=20)


@settings(max_examples=150)
@given(st.binary() | JSON.map(json.dumps))
def test_no_bytes_or_json_crash_the_reader(read, content):
    sound_or_refused(read, content)


# The file, its rows, how long after a row's own stamp its price is known, and its first and last stamp and price.
REAL = """
binance_dump_ms* 300 3600 2021-10-01T00:00Z 43694.48 2021-10-13T11:00Z 55210.79
binance_dump_us* 24 3600 2025-07-13T00:00Z 117316.1 2025-07-13T23:00Z 119086.64
bybit* 299 86400 2023-10-02T00:00Z 0.41257 2024-07-26T00:00Z 0.8517
tradingview* 299 3600 2024-01-21T14:00Z 41787.5 2024-02-03T00:00Z 43229.07
coingecko_sol* 299 0 2020-04-11T00:00Z 0.9576058280146803 2021-02-03T00:00Z 5.257321084771443
yahoo* 299 86400 2014-09-17T00:00Z 457.334015 2015-07-12T00:00Z 310.867004
yfinance* 297 86400 2022-01-01T00:00Z 3769.697021484375 2022-10-24T00:00Z 1344.99853515625
cryptodata* 298 86400 2025-07-19T00:00Z 176.96 2026-05-20T00:00Z 86.17
coinmarketcap* 60 86400 2025-03-12T00:00Z 83722.3619517496 2025-05-10T00:00Z 104696.3272911721
investing* 299 86400 2023-07-13T00:00Z 31466.1 2024-05-06T00:00Z 63622.8
kraken* 300 86400 2013-10-06T00:00Z 122 2014-08-04T00:00Z 596.24532
freqtrade* 719 3600 2022-02-21T23:00Z 82.96 2022-03-23T21:00Z 93.78
*terra-luna* 1157 0 2019-05-08T00:00:00Z 3.2699771961339086 2022-07-06T19:32:40Z 0.00011309377199738744
*wrapped* 170 0 2023-10-07T01:00:15Z 27935.45095504778 2023-10-14T00:26:44Z 26867.93044951633
"""


@pytest.mark.parametrize("line", REAL.strip().splitlines(), ids=lambda line: line.split()[0])
def test_real_exports_load_as_they_are(shared, line):
    pattern, count, delay, *ends = line.split()
    (path,) = shared.glob(f"data/*/{pattern}")
    found = rows(read_prices(path, now=2**31))
    assert len(found) == int(count)
    assert [found[0], found[-1]] == [
        (datetime.fromisoformat(stamp).timestamp() + int(delay), float(price)) for stamp, price in (ends[:2], ends[2:])
    ]
