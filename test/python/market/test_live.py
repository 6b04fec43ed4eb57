import json

import pytest
from support.feeds import price_feeds
from support.http import Response, serve

from agent.cli import main
from agent.errors import MettleError
from agent.market import feed
from agent.market.base import NoPriceError
from agent.market.coingecko import CoinGecko
from agent.market.download import download
from agent.market.live import check_feeds, live_market
from agent.market.reader import read_prices
from agent.market.replay import replay_market
from agent.units import DAY, HOUR, MINUTE, PRICE_SCALE, Grid

NOON = 1_735_732_800
MINUTES, HOURS = Grid(NOON + 7 * MINUTE, MINUTE), Grid(NOON, 4 * HOUR)


class Clock:
    time = NOON + 20 * MINUTE

    def __call__(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def feeds(clock):
    with price_feeds(clock) as feeds:
        yield feeds


def dollars(mark, symbol):
    return mark.prices[symbol] / PRICE_SCALE


@pytest.mark.parametrize("with_unfinished", [True, False])
def test_candles_reversed_doubled_or_unfinished_are_dropped_by_closing_time(feeds, clock, with_unfinished):
    def candle(start, close):
        return [str(start * 1000), "1", "1", "1", str(close), "1", "1"]

    unfinished = [candle(NOON, 7)] * with_unfinished
    feeds.bybit.edit = lambda coin, rows: [*unfinished, rows[0], *rows]
    settings = feeds.settings(assets=[{"symbol": "mETH", "follows": "ETH"}])
    view = live_market(settings, HOURS, clock).snapshot(1)["mETH"]
    assert view.known_at == NOON
    assert list(view.closes) == [feeds.price("ETH", NOON - age * HOUR) for age in range(23, -1, -1)]


def test_minute_rounds_carry_on_when_bybit_starts_refusing(feeds, clock, caplog):
    market = live_market(feeds.settings(), MINUTES, clock)
    for round_ in (20, 21, 22):
        boundary = MINUTES.boundary(round_)
        clock.time = boundary - 20
        assert all(boundary - 6 * MINUTE < view.known_at < clock.time for view in market.snapshot(round_).values())
        clock.time = boundary + 3
        mark = market.mark(round_)
        growth = sum(feeds.price(coin, boundary) / feeds.price(coin, NOON) for coin in ("BTC", "ETH", "SOL"))
        assert (mark.observed_at, dollars(mark, "mETH")) == (boundary, feeds.price("ETH", boundary))
        assert dollars(mark, "MI4") == pytest.approx(100 * growth / 3, rel=1e-12)
        if round_ == 20:
            assert not feeds.coingecko.requests
            feeds.bybit.status, feeds.bybit.requests = 403, []
    assert len(feeds.bybit.requests) <= 4
    assert caplog.text.count("Prices now come from CoinGecko. Bybit: HTTP 403") == 1
    feeds.bybit.status, feeds.coingecko.status = 200, 500
    clock.time += 11 * MINUTE
    assert market.mark(23).observed_at == MINUTES.boundary(23)


def test_reporters_get_one_mark_however_late_they_read(feeds, clock):
    clock.time = HOURS.boundary(3) + 2
    prompt = live_market(feeds.settings(), HOURS, clock).mark(3)
    clock.time += 40 * DAY
    assert live_market(feeds.settings(), HOURS, clock).mark(3) == prompt


@pytest.mark.parametrize("late", [MINUTE, 30 * DAY])
def test_coingecko_alone_marks_from_history_within_the_tolerance(feeds, clock, late):
    feeds.bybit.status, feeds.sample_seconds, clock.time = 403, 300, HOURS.boundary(3) + late
    market = live_market(feeds.settings(), HOURS, clock)
    mark = market.mark(3)
    assert mark.observed_at == HOURS.boundary(3) + 41
    assert dollars(mark, "fBTC") == feeds.price("BTC", mark.observed_at)
    view = market.snapshot(HOURS.round_at(clock.time) + 1)["MI4"]
    assert (len(view.closes), view.bar_seconds) == (24, HOUR)


def test_a_boundary_has_no_mark_until_its_candle_is_final(feeds, clock):
    clock.time = MINUTES.boundary(20) + 1
    with pytest.raises(NoPriceError, match="not final yet"):
        live_market(feeds.settings(), MINUTES, clock).mark(20)
    assert not feeds.bybit.requests and not feeds.coingecko.requests


def test_a_stale_feed_gives_way_and_two_stale_feeds_show_their_age(feeds, clock):
    clock.time = HOURS.boundary(3) + MINUTE
    feeds.bybit.behind_seconds = 6 * HOUR
    market = live_market(feeds.settings(), HOURS, clock)
    assert market.mark(3).observed_at == HOURS.boundary(3) and feeds.coingecko.requests
    feeds.coingecko.behind_seconds = 6 * HOUR
    market = live_market(feeds.settings(), HOURS, clock)
    with pytest.raises(NoPriceError, match=r"Bybit: .* 6h older\. CoinGecko: .* 6h older"):
        market.mark(3)
    with pytest.raises(NoPriceError, match=r"Bybit: ETH is stale.* 5h old\. CoinGecko: ETH is stale.* 6h old"):
        market.snapshot(4)


@pytest.mark.parametrize("absurd", [None, "0", "4e60", "NaN", "-3000", "300000", True, [], ""])
def test_an_absurd_price_is_never_marked(feeds, clock, absurd):
    at = MINUTES.boundary(10)
    feeds.bybit.edit = lambda coin, rows: [
        [*row[:4], absurd, *row[5:]] if coin == "ETH" and int(row[0]) == (at - MINUTE) * 1000 else row for row in rows
    ]
    feeds.coingecko.edit = lambda coin, rows: [[t, absurd if 0 <= t // 1000 - at <= 15 else p] for t, p in rows]
    with pytest.raises(NoPriceError, match=r"Bybit: ETH has no price.*CoinGecko: ETH has no price"):
        live_market(feeds.settings(), MINUTES, clock).mark(10)


def test_a_crash_of_43_percent_is_marked(feeds, clock):
    feeds.bybit.edit = lambda coin, rows: [[*rows[0][:4], str(float(rows[0][4]) * 0.57), "1", "1"], *rows[1:]]
    mark = live_market(feeds.settings(), MINUTES, clock).mark(10)
    assert dollars(mark, "MNT") == pytest.approx(0.57 * feeds.price("MNT", MINUTES.boundary(10)))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Response({"retCode": 10029, "retMsg": "Bad\x1b symbol", "result": {}}), r"error 10029, Bad\\x1b symbol"),
        (Response({"retCode": 10006, "retMsg": "", "result": {}}), "too many requests"),
        (Response({"retCode": 0, "result": {"list": []}}), "ETH has no price"),
        (Response({"retCode": 0, "result": {"list": [["1e400"], 5]}}), "not a list of prices"),
        (Response("<html>Sign in</html>"), "not a list of prices"),
        (Response("[" * 10_000), "not a list of prices"),
        (Response(b" " * (feed.MAX_REPLY_BYTES + 1)), "too long"),
        (Response("", 502), "HTTP 502"),
    ],
)
def test_a_bad_reply_is_named(feeds, clock, reply, cause):
    feeds.bybit.reply = feeds.coingecko.reply = reply
    with pytest.raises(NoPriceError, match=f"Bybit: .*{cause}.*CoinGecko: "):
        live_market(feeds.settings(), MINUTES, clock).mark(10)


def test_a_feed_that_does_not_answer_is_left_alone_for_a_while(feeds, clock):
    dropped = []
    with serve(dropped.append) as url:
        market = live_market(feeds.settings(bybit_url=url), MINUTES, clock)
        market.mark(10)
        tried = len(dropped)
        market.mark(11)
    assert 0 < tried == len(dropped)


def test_coingecko_calls_are_shared_and_kept_within_the_keyless_limit(feeds, clock):
    feeds.bybit.status, clock.time = 403, MINUTES.boundary(20) + 3
    market = live_market(feeds.settings(coingecko_calls_per_minute=None), MINUTES, clock)
    market.mark(20), market.mark(19), market.snapshot(21)
    assert len(feeds.coingecko.requests) == 4
    clock.time += 59
    with pytest.raises(NoPriceError, match="5 calls a minute are spent; next try in 1s"):
        market.mark(21)
    assert len(feeds.coingecko.requests) == 5
    clock.time += 1
    assert market.mark(21).observed_at == MINUTES.boundary(21)
    assert len(feeds.coingecko.requests) == 8


def test_the_key_goes_in_a_header_to_coingecko_only_and_into_no_message(feeds, clock, monkeypatch):
    settings = feeds.settings(coingecko_key_env="COINGECKO_KEY")
    assert "COINGECKO_KEY is not set" in dict(check_feeds(settings, clock))["CoinGecko"]
    monkeypatch.setenv("COINGECKO_KEY", "CG-very-secret")
    feeds.coingecko.reply = Response({"error": "CG-very-secret is wrong"}, 401)
    assert check_feeds(settings, clock) == [("Bybit", None), ("CoinGecko", 'HTTP 401 {"error": "[secret] is wrong"}')]
    assert feeds.coingecko.requests[0].headers["x-cg-demo-api-key"] == "CG-very-secret"
    assert "very-secret" not in repr(feeds.bybit.requests)


def test_check_passes_sound_feeds_and_names_an_unknown_coin(feeds, clock):
    assert check_feeds(feeds.settings(), clock) == [("Bybit", None), ("CoinGecko", None)]
    problems = dict(check_feeds(feeds.settings(assets=[{"symbol": "X", "follows": "DOGE"}]), clock))
    assert "DOGEUSDT" in problems["Bybit"] and "market.coingecko_ids" in problems["CoinGecko"]


def test_rounds_that_candles_cannot_mark_are_refused(feeds):
    with pytest.raises(MettleError, match="whole minutes"):
        live_market(feeds.settings(), Grid(NOON, 90))


@pytest.fixture
def fetch(feeds, clock, tmp_path, monkeypatch, capsys):
    def fetch(*flags):
        monkeypatch.setattr("agent.cli.prices.time.time", clock)
        (tmp_path / "battle.toml").write_text(feeds.toml)
        code = main(["prices", "fetch", "--config", f"{tmp_path}/battle.toml", "--out", f"{tmp_path}/out", *flags])
        return code, capsys.readouterr()

    return fetch


def test_fetched_history_replays_exactly_as_live_play_saw_it(fetch, feeds, clock, tmp_path):
    code, output = fetch("--days", "50", "--json")
    assert code == 0
    assert {(file["feed"], file["rows"]) for file in json.loads(output.out)["files"]} == {("Bybit", 50 * 24 + 1)}
    replay = replay_market([tmp_path / "out"], feeds.settings(), 4 * HOUR)
    live = live_market(feeds.settings(), replay.grid, clock)
    assert replay.notes == live.notes
    for round_ in (1, replay.last_boundary):
        assert (replay.snapshot(round_), replay.mark(round_)) == (live.snapshot(round_), live.mark(round_))


def test_fetch_falls_back_and_reports_when_no_feed_answers(fetch, feeds, tmp_path):
    feeds.bybit.status = 403
    code, output = fetch("--days", "10")
    assert code == 0 and output.out.count("from CoinGecko") == 4
    assert replay_market([tmp_path / "out"], feeds.settings(), 4 * HOUR).last_boundary == 55
    saved = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    feeds.coingecko.status = 500
    code, output = fetch("--days", "10")
    assert code == 1 and "cannot download ETH. Bybit: HTTP 403" in output.err
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == saved


def test_a_download_waits_out_the_rate_limit_and_stops_where_free_history_does(feeds, clock, tmp_path):
    source = CoinGecko(feeds.settings(coingecko_calls_per_minute=2), clock)
    started, progress = clock.time, []
    saved = download([source], "BTC", range(NOON - 500 * DAY, NOON, HOUR), tmp_path, progress.append, clock.sleep)
    series = read_prices(saved.path).series
    assert (len(feeds.coingecko.requests), clock.time - started) == (5, 2 * MINUTE)
    assert series.gaps() == [] and 363 * 24 < len(series.prices) <= 364 * 24
    assert progress == sorted(progress) and len(progress) == 5
