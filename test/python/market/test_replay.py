import statistics
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError
from support.prices import START, walk, write_candles, write_market

from agent.errors import MettleError
from agent.market.base import NoPriceError
from agent.market.features import features
from agent.market.files import match_coin
from agent.market.replay import replay_market
from agent.settings.market import MarketSettings
from agent.units import DAY, HOUR, MINUTE, PRICE_SCALE, YEAR, Grid

DEFAULT = MarketSettings()


def replay(*paths, round_seconds=4 * HOUR, grid=None, **settings):
    return replay_market(paths, MarketSettings(**settings), round_seconds, grid)


def test_round_one_is_the_first_with_a_full_context_known_before_its_boundary(tmp_path):
    closes = write_market(tmp_path)
    market = replay(tmp_path)
    assert market.assets == ("mETH", "fBTC", "MNT", "MI4", "USDY")
    assert (market.grid.boundary(1), market.last_boundary) == (START + 28 * HOUR, 44)
    view = market.snapshot(1)["fBTC"]
    assert (list(view.closes), view.known_at, view.bar_seconds) == (closes["BTC"][3:27], START + 27 * HOUR, HOUR)
    mark = market.mark(1)
    assert (mark.observed_at, tuple(mark.prices)) == (START + 28 * HOUR, market.assets)
    assert mark.prices["fBTC"] == round(closes["BTC"][27] * 10**4) * 10**8
    with pytest.raises(NoPriceError, match="outside the replay"):
        market.mark(45)


@pytest.mark.parametrize("hours", [1, 4, 48])
def test_every_round_has_a_mark_and_a_context_that_ends_a_bar_before_it(tmp_path, hours):
    write_market(tmp_path)
    market = replay(tmp_path, round_seconds=hours * HOUR)
    assert market.grid.genesis % (hours * HOUR) == 0 and market.last_boundary >= 3
    for round_ in range(1, market.last_boundary + 1):
        boundary = market.grid.boundary(round_)
        assert market.mark(round_).observed_at == boundary
        assert {view.known_at for view in market.snapshot(round_).values()} == {boundary - HOUR}


def test_features_are_what_their_definitions_say(tmp_path):
    write_market(tmp_path)
    for view in replay(tmp_path).snapshot(9).values():
        closes = view.closes
        assert view.price == closes[-1]
        assert view.trend == pytest.approx(closes[-1] / closes[0] - 1)
        assert view.move == pytest.approx(closes[-1] / closes[-7] - 1)
        assert view.volatility == pytest.approx(statistics.pstdev(b / a - 1 for a, b in pairwise(closes)), abs=1e-12)
        assert view.stretch == pytest.approx((closes[-1] - statistics.mean(closes)) / statistics.pstdev(closes))
        assert view.breakout == pytest.approx(closes[-1] / max(closes[:-1]) - 1)


def test_one_window_gives_the_same_bits_as_the_whole_history():
    closes = np.array(walk(500))
    whole = features(closes, np.arange(23, 500), 24)
    alone = [features(closes[end - 24 : end].copy(), np.array([23]), 24) for end in range(24, 501)]
    assert whole.tobytes() == np.vstack(alone).tobytes()


def test_a_flat_price_has_features_of_zero():
    assert features(np.full(24, 63_147.51), np.array([23]), 24).tolist() == [[63_147.51, 0, 0, 0, 0, 0]]


def test_prices_from_a_boundary_on_change_nothing_that_is_decided_before_it(tmp_path):
    markets = []
    for factor in (2, 0.5):
        for seed, coin in enumerate(DEFAULT.coins):
            closes = [price * (factor if n >= 51 else 1) for n, price in enumerate(walk(100, seed))]
            write_candles(tmp_path / str(factor) / f"{coin}.csv", closes)
        markets.append(replay(tmp_path / str(factor)))
    up, down = markets
    split = up.grid.round_at(START + 52 * HOUR)
    for round_ in range(1, split + 1):
        assert repr(up.snapshot(round_)) == repr(down.snapshot(round_))
    assert up.mark(split - 1) == down.mark(split - 1)
    assert up.mark(split) != down.mark(split) and up.snapshot(split + 1) != down.snapshot(split + 1)
    assert up.fingerprint != down.fingerprint


def test_a_price_known_as_sealing_closes_is_not_in_the_context(tmp_path):
    grid = Grid(START + HOUR, MINUTE)
    for second, age in ((54, 6), (55, 65)):
        path = write_candles(tmp_path / "BTC.csv", walk(100), start=START + second, bar=MINUTE)
        assert replay(path, grid=grid).snapshot(5)["fBTC"].known_at == grid.boundary(5) - age


def test_a_snapshot_cannot_be_altered(tmp_path):
    write_market(tmp_path)
    with pytest.raises(TypeError):
        replay(tmp_path).snapshot(1)["fBTC"] = None


def test_the_basket_is_equal_at_launch_and_the_yield_line_is_labelled(tmp_path):
    closes = write_market(tmp_path)
    market = replay(tmp_path)
    prices = market.mark(10).prices
    growth = statistics.mean(closes[coin][63] / closes[coin][23] for coin in ("BTC", "ETH", "SOL"))
    assert market.mark(0).prices["MI4"] == 100 * PRICE_SCALE
    assert prices["MI4"] / PRICE_SCALE == pytest.approx(100 * growth, rel=1e-12)
    assert prices["USDY"] / PRICE_SCALE == pytest.approx(1 + 0.045 * 40 * HOUR / YEAR, rel=1e-12)
    assert [symbol for symbol, view in market.snapshot(1).items() if view.modelled] == ["USDY"]
    assert market.notes == ["USDY is a modelled yield line at 4.5% a year, not a traded price."]


def test_assets_without_data_are_left_out_with_a_note(tmp_path):
    write_market(tmp_path, coins=("BTC", "ETH", "DOGE"))
    market = replay(tmp_path)
    assert market.assets == ("mETH", "fBTC", "USDY")
    notes = " ".join(market.notes)
    assert "MNT is left out" in notes and "MI4 is left out: there is no price file for SOL" in notes
    assert "DOGEUSDT_1h.csv" in notes


@pytest.mark.parametrize(
    ("coin", "names"),
    [
        ("BTC", "BTCUSDT_1h.csv|kraken_XBTUSD_1440.csv|Bitcoin Historical Data.csv|BINANCE_BTCUSDT, 60.csv"),
        ("BTC", "BTCUSDT-1h-2021-10.zip|btc.csv|BTCUSDT/2024-01.csv|BTC_1m.csv|btcusd_1-min_data.csv"),
        ("ETH", "ETH-USD.csv|ethereum.json|ETH_USDT_USDT-1h-futures.json|BTC/eth.csv"),
        ("SOL", "sol-usd-max.csv|SOL_USDT-1h.json|Solana_3_11_2025.csv"),
        (None, "ETHBTC.csv|ETH_BTC-1h.json|ADA-BTC.csv|BTC-EUR.csv|Bitcoin Cash.csv|ethereum-classic.csv"),
        (None, "WBTCUSDT.csv|solar.csv|prices.csv|btc_and_eth.csv|BTC_USDT-8h-funding_rate.json|BTC/notes.txt"),
    ],
)
def test_files_are_matched_by_name(coin, names):
    assert {name: match_coin(Path(name), DEFAULT) for name in names.split("|")} == dict.fromkeys(names.split("|"), coin)


@pytest.mark.parametrize("name", ["BTC", "btc", "fBTC"])
def test_a_file_can_be_named_explicitly(tmp_path, name):
    path = write_candles(tmp_path / "export.csv", walk(50))
    with pytest.raises(MettleError, match="pass it as COIN="):
        replay(path)
    assert replay(Path(f"{name}={path}")).assets == ("fBTC", "USDY")


def test_files_of_one_coin_are_joined_and_the_longer_wins_an_overlap(tmp_path):
    closes = walk(120)
    whole = write_candles(tmp_path / "whole" / "BTC.csv", closes)
    write_candles(tmp_path / "parts" / "BTC-01.csv", [*closes[:59], closes[59] + 1])
    write_candles(tmp_path / "parts" / "BTC-02.csv", closes[59:], start=START + 59 * HOUR)
    write_candles(tmp_path / "parts" / "BTC-1d.csv", closes, bar=DAY)
    joined = replay(tmp_path / "parts")
    assert joined.fingerprint == replay(whole).fingerprint
    assert "only those of 1h are used" in joined.notes[0]


def test_a_gap_across_a_boundary_is_named_and_never_filled(tmp_path):
    write_market(tmp_path)
    write_candles(tmp_path / "ETHUSDT_1h.csv", walk(200), missing=range(49, 57))
    market = replay(tmp_path)
    gap = "ETH has no price at 2024-01-03T04:00:00Z: there is a gap from 2024-01-03T01:00:00Z to 2024-01-03T10:00:00Z"
    assert f"Boundaries 7 to 8 cannot be marked. {gap}." in market.notes
    with pytest.raises(NoPriceError, match=gap):
        market.mark(7)
    with pytest.raises(NoPriceError, match=r"mETH is stale: .* 7h old"):
        market.snapshot(8)
    assert market.mark(9).observed_at == market.snapshot(9)["mETH"].known_at + HOUR


def test_a_spike_is_never_marked_and_a_lasting_collapse_is(tmp_path):
    closes = [3_000.0] * 80
    closes[31] = 300_000.0
    closes[48:] = [30.0] * 32
    market = replay(write_candles(tmp_path / "ETH.csv", closes))
    with pytest.raises(NoPriceError, match="gap"):
        market.mark(2)
    assert max(market.snapshot(3)["mETH"].closes) == 3_000
    assert market.mark(7).prices["mETH"] == 30 * PRICE_SCALE


def test_samples_off_the_hour_mark_only_within_the_tolerance(tmp_path):
    late = {32: 301, 36: 300}
    lines = [f"{START + n * HOUR + late.get(n, 41 + n % 7)},{100 + n}\n" for n in range(60)]
    (tmp_path / "bitcoin.csv").write_text("timestamp,price\n" + "".join(lines))
    market = replay(tmp_path)
    assert market.grid.boundary(1) == START + 24 * HOUR
    assert market.mark(4).observed_at == market.grid.boundary(4) + 300
    with pytest.raises(NoPriceError, match="gap"):
        market.mark(3)


def test_the_grid_follows_bars_that_close_on_the_half_hour(tmp_path):
    market = replay(write_candles(tmp_path / "BTC.csv", walk(60), start=START + 1_800))
    assert market.mark(1).observed_at == market.grid.boundary(1) == START + 28 * HOUR + 1_800


def test_minute_bars_give_the_same_rounds_as_hourly_ones(tmp_path):
    closes = walk(60 * 50)
    fine = replay(write_candles(tmp_path / "BTC-1m.csv", closes, bar=MINUTE))
    coarse = replay(write_candles(tmp_path / "BTC-1h.csv", closes[59::60]), grid=fine.grid)
    assert (fine.snapshot(3), fine.mark(3)) == (coarse.snapshot(3), coarse.mark(3))


def test_a_basket_of_hourly_and_daily_coins_waits_for_its_own_context(tmp_path):
    write_market(tmp_path, count=30 * 24, coins=("BTC", "ETH"))
    write_candles(tmp_path / "SOL.csv", walk(90), start=START - 60 * DAY, bar=DAY)
    view = replay(tmp_path, round_seconds=DAY).snapshot(1)["MI4"]
    assert (view.bar_seconds, view.known_at) == (DAY, START + 23 * DAY)


def test_start_and_end_choose_the_days_and_keep_earlier_context(tmp_path):
    write_market(tmp_path)
    market = replay(tmp_path, start=date(2024, 1, 4), end=date(2024, 1, 5))
    assert (market.grid.boundary(1), market.grid.boundary(market.last_boundary)) == (START + 3 * DAY, START + 5 * DAY)
    assert market.snapshot(1)["fBTC"].known_at == START + 3 * DAY - HOUR


def test_a_fixed_grid_reproduces_the_marks_from_other_files(tmp_path):
    closes = write_market(tmp_path / "all")
    played = replay(tmp_path / "all", start=date(2024, 1, 4))
    for folder, first in (("enough", 66), ("late", 100)):
        for coin, prices in closes.items():
            write_candles(tmp_path / folder / f"{coin}.csv", prices[first:], start=START + first * HOUR)
    checked = replay(tmp_path / "enough", grid=played.grid)
    assert all(checked.mark(b) == played.mark(b) for b in range(1, played.last_boundary + 1))
    partial = replay(tmp_path / "late", grid=played.grid)
    assert partial.mark(20).prices == {s: price for s, price in played.mark(20).prices.items() if s != "MI4"}
    assert "MI4 is left out" in partial.notes[0]


def test_a_fixed_grid_outside_the_files_has_no_marks(tmp_path):
    write_market(tmp_path, count=5)
    with pytest.raises(NoPriceError):
        replay(tmp_path, grid=Grid(START + YEAR, HOUR)).mark(1)


@pytest.mark.parametrize(
    ("files", "options", "advice"),
    [
        ({"BTC": {"closes": walk(26)}}, {}, "too short.* need up to 32h"),
        ({"BTC": {"closes": walk(60), "bar": DAY}}, {}, 'set round = "1d"'),
        ({"BTC": {"closes": walk(60)}}, {"round_seconds": 90 * MINUTE}, 'set round = "1h"'),
        ({"BTC": {"closes": walk(60)}, "ETH": {"closes": walk(60), "start": START + YEAR}}, {}, "no time in common"),
        ({"BTC": {"closes": walk(60)}, "ETH": {"closes": walk(60), "start": START + 1_800}}, {}, "same clock"),
        ({"BTC": {"closes": walk(60)}}, {"start": date(2025, 1, 1)}, "market.start"),
        ({"SOL": {"closes": walk(60)}}, {}, "price no asset"),
        ({}, {}, "name one like"),
    ],
)
def test_files_that_cannot_make_a_round_say_what_would(tmp_path, files, options, advice):
    for coin, candles in files.items():
        write_candles(tmp_path / f"{coin}.csv", **candles)
    with pytest.raises(MettleError, match=advice):
        replay(tmp_path, **options)


def test_the_assets_are_configuration(tmp_path):
    write_market(tmp_path, coins=("DOGE", "BTC"))
    assets = [{"symbol": "Doge", "follows": "doge"}, {"symbol": "Duo", "follows": ["DOGE", "BTC"]}]
    assert replay(tmp_path, assets=assets).assets == ("Doge", "Duo")


@pytest.mark.parametrize(
    "assets",
    [
        [],
        [{"symbol": "A"}],
        [{"symbol": "A", "yield_bps": 1}],
        [{"symbol": "A-B", "follows": "BTC"}],
        [{"symbol": "A" * 17, "follows": "BTC"}],
        [{"symbol": "cash", "follows": "BTC"}],
        [{"symbol": "a", "follows": "BTC"}, {"symbol": "A", "follows": "ETH"}],
        [{"symbol": f"A{n}", "follows": "BTC"} for n in range(16)],
    ],
)
def test_an_unplayable_list_of_assets_is_refused(assets):
    with pytest.raises(ValidationError):
        MarketSettings(assets=assets)


def test_a_real_crash_is_accepted(shared):
    market = replay(shared / "data/crash-weeks", round_seconds=HOUR)
    prices = [market.mark(b).prices["MNT"] for b in range(1, market.last_boundary + 1)]
    assert len(prices) == 976 and min(b / a for a, b in pairwise(prices)) < 0.88
