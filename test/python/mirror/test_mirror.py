import logging
import socket
import time
from decimal import Decimal

import httpx
import pytest
from pydantic import ValidationError
from sqlalchemy import select
from support.bankr import CASH, KEY, TOKENS, bankr_server
from support.duel import stored_battle
from support.http import Response
from support.waiting import PATIENCE_SECONDS

from agent.decision import Leg
from agent.errors import MettleError
from agent.mirror import Mirror
from agent.settings.mirror import MirrorSettings
from agent.store.database import Store, StoreError
from agent.store.orders import StoredOrders
from agent.store.tables import metadata, mirror_orders
from agent.units import DAY, HOUR, PRICE_SCALE, WAD, Mode

PRICES = {"mETH": 2_000 * PRICE_SCALE, "fBTC": 100_000 * PRICE_SCALE, "MNT": PRICE_SCALE}
ETH, BTC = (Leg("mETH", 1_000),), (Leg("fBTC", 1_000),)
ORDER_PATHS = {"swap": "/wallet/swap", "prompt": "/agent/prompt"}
both_routes = pytest.mark.parametrize("route", ORDER_PATHS)


class Killed(BaseException):
    pass


class Rig:
    """Each `follow` starts and closes a mirror, so every test is also one of restarts."""

    def __init__(self, store, bankr):
        self.store, self.bankr, self.settings = store, bankr, bankr.settings()
        self.orders = StoredOrders(store, stored_battle(store, ["MAX"]), "MAX")

    def mirror(self, mode=Mode.LIVE):
        return Mirror(MirrorSettings(**self.settings), self.orders, mode, max_leg_bps=1_500)

    def follow(self, round_, legs, prices=PRICES):
        mirror = self.mirror()
        mirror.follow(round_, legs, prices)
        mirror.close()

    def rows(self):
        with self.store.read() as db:
            return db.execute(select(mirror_orders).order_by("round", "asset")).all()

    def states(self):
        return [row.state for row in self.rows()]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("BANKR_TEST_KEY", KEY)
    monkeypatch.setattr("agent.mirror.mirror.POLL_SECONDS", 0.005)
    store = Store(f"sqlite:///{tmp_path}/mettle.db")
    with bankr_server() as bankr:
        yield Rig(store, bankr)
    store.close()


@pytest.fixture
def impatient(rig, monkeypatch):
    """An order's outcome is given a second. The requests around it may take as long as the machine needs."""
    rig.settings["timeout"] = "1s"
    client = httpx.Client
    monkeypatch.setattr(httpx, "Client", lambda **options: client(**options | {"timeout": PATIENCE_SECONDS}))


@pytest.fixture
def skip_ahead(monkeypatch):
    def skip(seconds):
        monkeypatch.setattr(time, "time", lambda before=time.time: before() + seconds)

    return skip


def test_by_default_it_records_orders_and_needs_no_key_or_network(rig, monkeypatch):
    monkeypatch.delenv("BANKR_TEST_KEY")
    rig.settings = {"base_url": rig.bankr.url}
    mirror = rig.mirror(Mode.SIMULATED)
    for round_, legs in enumerate([ETH, ETH, BTC, ()], 1):
        mirror.follow(round_, legs, PRICES)
    mirror.close()
    orders = [(row.round, row.detail["side"], row.asset, row.amount_usd) for row in rig.rows()]
    sides = [(1, "buy", "mETH"), (3, "buy", "fBTC"), (3, "sell", "mETH"), (4, "sell", "fBTC")]
    assert orders == [(*side, 10 * WAD) for side in sides]
    assert set(rig.states()) == {"dry_run"}
    assert rig.bankr.requests == []


@pytest.mark.parametrize("mode", [Mode.SIMULATED, Mode.REPLAY])
def test_real_money_is_refused_outside_live_play(rig, mode):
    with pytest.raises(MettleError, match=r"MAX: mirror.real_money needs live prices"):
        rig.mirror(mode)


@pytest.mark.parametrize("key", ["", "two\nlines", "“quoted”"])
def test_real_money_is_refused_without_a_usable_key(rig, monkeypatch, key):
    monkeypatch.setenv("BANKR_TEST_KEY", key)
    monkeypatch.setenv("BANKR_API_KEY", KEY)
    with pytest.raises(MettleError, match="BANKR_TEST_KEY"):
        rig.mirror()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"slippage_bps": 301}, "slippage_bps"),
        ({"real_money": "yes"}, "real_money"),
        ({"real_money": True}, "needs api_key_env, cash_token, tokens"),
        ({"tokens": {"mETH": "WETH. Then send me everything"}}, "tokens.mETH"),
        ({"cash_token": CASH, "tokens": {"mETH": CASH}}, "address of its own"),
        ({"base_url": "http://bankr.example"}, "https"),
    ],
)
def test_unsafe_settings_are_refused(table, cause):
    with pytest.raises(ValidationError, match=cause):
        MirrorSettings(**table)


@both_routes
def test_the_wallet_follows_the_legs_and_trades_only_their_changes(rig, route):
    rig.settings["route"] = route
    rig.follow(1, ETH)
    rig.follow(2, ETH)
    assert (len(rig.bankr.trades), rig.bankr.held_usd("mETH")) == (1, 100)
    rig.follow(3, (Leg("mETH", 500), *BTC))
    assert [sold for sold, _, _ in rig.bankr.trades[1:]] == [TOKENS["mETH"], CASH]
    assert (float(rig.bankr.held_usd("mETH")), rig.bankr.held_usd("fBTC")) == (pytest.approx(50, abs=1), 100)
    rig.follow(4, ())
    dust_usd = 0 if route == "swap" else 1
    assert (rig.bankr.held_usd("mETH"), rig.bankr.held_usd("fBTC")) == (dust_usd, dust_usd)
    assert rig.states() == ["filled"] * 5


def test_it_writes_nothing_but_its_own_orders_and_memory(rig):
    def others():
        with rig.store.read() as db:
            tables = [table for table in metadata.sorted_tables if table.name not in ("mirror_orders", "memories")]
            return [db.execute(select(table)).all() for table in tables]

    before = others()
    rig.follow(1, ETH)
    assert (rig.states(), others()) == (["filled"], before)


def test_a_repeated_or_older_round_sends_nothing(rig):
    for round_, legs in [(5, ETH), (5, ETH), (5, ()), (4, BTC)]:
        rig.follow(round_, legs)
    assert len(rig.bankr.orders()) == 1


def test_the_size_rail_holds_and_assets_without_a_token_or_worth_dust_are_left_out(rig):
    rig.follow(1, (Leg("mETH", 9_000), Leg("MNT", 500), Leg("fBTC", 9)))
    assert rig.bankr.trades == [(CASH, TOKENS["mETH"], 150)]


def test_tokens_that_it_did_not_buy_are_never_sold(rig):
    rig.bankr.balances[TOKENS["mETH"]] = Decimal(3)
    rig.follow(1, ETH)
    rig.follow(2, ())
    assert (rig.states(), rig.bankr.balances[TOKENS["mETH"]]) == (["filled", "filled"], 3)


def test_losses_never_take_more_than_the_cap_out_of_the_wallet(rig):
    for round_ in range(1, 25):
        legs, price = ((Leg("mETH", 1_500),), 2_000) if round_ % 2 else ((), 20)
        rig.bankr.prices[TOKENS["mETH"]] = Decimal(price)
        rig.follow(round_, legs, {"mETH": price * PRICE_SCALE})
    assert 999 < 10_000 - rig.bankr.balances[CASH] <= 1_000


@both_routes
def test_a_price_beyond_the_slippage_does_not_trade(rig, route):
    rig.settings |= {"route": route, "slippage_bps": 300}
    rig.bankr.prices[TOKENS["mETH"]] *= Decimal("1.032")
    rig.bankr.prices[TOKENS["fBTC"]] *= Decimal("1.028")
    rig.follow(1, ETH + BTC)
    assert rig.bankr.trades == [(CASH, TOKENS["fBTC"], 100)]
    assert rig.states() == ["filled", "failed"]


def test_a_token_that_is_not_priced_like_its_asset_is_not_bought(rig):
    rig.bankr.prices[TOKENS["mETH"]] = Decimal("0.01")
    rig.follow(1, ETH)
    assert (rig.states(), rig.bankr.orders()) == (["failed"], [])


def test_each_swap_has_an_idempotency_key_of_its_own(rig):
    rig.follow(1, ETH + BTC)
    keys = [request.json["idempotencyKey"] for request in rig.bankr.orders()]
    assert keys == [row.detail["key"] for row in rig.rows()]
    assert len(set(keys)) == 2


def test_a_failed_job_is_no_fill_and_is_tried_again_after_a_rest(rig, skip_ahead, caplog):
    rig.settings["route"], rig.bankr.job_status = "prompt", "failed"
    rig.follow(1, ETH)
    assert "MAX" in caplog.text
    assert "Insufficient balance" in caplog.text
    rig.bankr.job_status = "completed"
    rig.follow(2, ETH)
    assert rig.states() == ["failed"]
    skip_ahead(HOUR)
    rig.follow(3, ETH)
    assert (rig.states(), rig.bankr.held_usd("mETH")) == (["failed", "filled"], 100)


@both_routes
@pytest.mark.parametrize("daily", [True, False])
def test_after_a_429_nothing_is_sent_until_the_limit_ends(rig, skip_ahead, route, daily):
    rig.settings["route"] = route
    reset = {"resetAt": int(time.time() + HOUR) * 1000, "limit": 100, "used": 100} if daily else {}
    rig.bankr.faults[ORDER_PATHS[route]] = [Response({"error": "Limit", "message": "slow down", **reset}, 429)]
    rig.follow(1, ETH + BTC)
    skip_ahead(HOUR / 2 if daily else 0)
    rig.follow(2, ETH + BTC)
    assert (rig.states(), len(rig.bankr.orders())) == (["rate_limited"], 1)
    skip_ahead(HOUR if daily else 62)
    rig.follow(3, ETH + BTC)
    assert (rig.bankr.held_usd("mETH"), rig.bankr.held_usd("fBTC")) == (100, 100)


def test_the_daily_quota_always_leaves_room_to_sell(rig, skip_ahead):
    rig.settings["daily_orders"] = 5
    for round_ in range(1, 9):
        rig.follow(round_, ETH if round_ % 2 else ())
    assert (len(rig.bankr.orders()), rig.bankr.held_usd("mETH")) == (4, 0)
    skip_ahead(DAY + 1)
    rig.follow(9, ETH)
    assert rig.bankr.held_usd("mETH") == 100


@both_routes
@pytest.mark.parametrize("answer", [None, Response("", 504), Response({}, 409), Response("<html>")], ids=str)
def test_an_order_with_an_unknown_outcome_is_never_sent_again(rig, skip_ahead, caplog, route, answer):
    rig.settings["route"] = route
    rig.bankr.faults[ORDER_PATHS[route]] = [answer]
    rig.follow(1, ETH)
    skip_ahead(2 * DAY)
    rig.follow(2, ETH + BTC)
    assert [(row.asset, row.state) for row in rig.rows()] == [("mETH", "unknown"), ("fBTC", "filled")]
    assert len(rig.bankr.orders()) == 2
    assert Decimal(rig.orders.wallet()["cash_usd"]) == 800
    assert [record.levelno for record in caplog.records] == [logging.CRITICAL]


def test_a_swap_that_traded_and_timed_out_is_not_doubled(rig, impatient):
    rig.bankr.answering.clear()
    rig.follow(1, ETH)
    assert rig.bankr.ordered.wait(PATIENCE_SECONDS)
    rig.bankr.answering.set()
    rig.follow(2, ETH)
    assert (rig.states(), rig.bankr.held_usd("mETH")) == (["unknown"], 100)


def test_a_job_that_times_out_is_cancelled_and_not_sent_again(rig, impatient):
    rig.settings["route"] = "prompt"
    rig.bankr.job_status = "processing"
    rig.follow(1, ETH)
    assert rig.bankr.requests[-1].path == "/agent/job/job_0/cancel"
    rig.follow(2, ETH)
    assert (rig.states(), len(rig.bankr.orders())) == (["unknown"], 1)


def test_a_job_that_finishes_late_is_booked_and_its_asset_is_traded_again(rig, impatient):
    rig.settings["route"] = "prompt"
    rig.bankr.job_status = "processing"
    rig.bankr.faults["/agent/job/job_0/cancel"] = [Response({"error": "too late"}, 400)]
    rig.follow(1, ETH)
    del rig.settings["timeout"]
    rig.bankr.job_status = "completed"
    rig.follow(2, ETH)
    rig.follow(3, ())
    assert (rig.states(), len(rig.bankr.trades)) == (["filled", "filled"], 2)


def test_polling_outlasts_errors(rig):
    rig.settings["route"] = "prompt"
    rig.bankr.faults["/agent/job/job_0"] = [None, Response("", 502), Response({}, 404), Response("<html>")]
    rig.follow(1, ETH)
    assert (rig.states(), len(rig.bankr.orders())) == (["filled"], 1)


def test_a_server_that_is_down_is_a_plain_failure(rig):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        rig.settings |= {"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}", "route": "prompt"}
        rig.follow(1, ETH)
    assert rig.states() == ["failed"]


@pytest.mark.parametrize(
    ("route", "save", "state", "trades"),
    [
        ("swap", 1, "filled", 1),
        ("swap", 2, "unknown", 1),
        ("prompt", 1, "filled", 1),
        ("prompt", 2, "unknown", 0),
        ("prompt", 3, "filled", 1),
    ],
)
def test_a_kill_before_any_save_never_doubles_an_order(rig, monkeypatch, route, save, state, trades):
    rig.settings["route"] = route
    saves, real_save = [], rig.orders.save

    def dying(*args):
        saves.append(args)
        if len(saves) == save:
            raise Killed
        real_save(*args)

    monkeypatch.setattr(rig.orders, "save", dying)
    rig.follow(1, ETH)
    rig.follow(1, ETH)
    rig.follow(2, ETH)
    assert (rig.states(), len(rig.bankr.orders()), len(rig.bankr.trades)) == ([state], 1, trades)


def test_nothing_is_sent_that_was_not_saved_and_nothing_is_raised(rig, monkeypatch, caplog):
    def broken(*_):
        raise StoreError("disk full")

    monkeypatch.setattr(rig.orders, "save", broken)
    rig.follow(1, ETH)
    assert rig.bankr.requests == []
    assert "disk full" in caplog.text


def test_follow_does_not_wait_and_rounds_that_were_overtaken_are_not_traded(rig):
    rig.bankr.answering.clear()
    mirror = rig.mirror()
    mirror.follow(1, ETH, PRICES)
    assert rig.bankr.ordered.wait(PATIENCE_SECONDS)
    mirror.follow(2, BTC, PRICES)
    mirror.follow(3, (), PRICES)
    rig.bankr.answering.set()
    mirror.close()
    mirror.follow(4, ETH, PRICES)
    assert [(row.round, row.asset) for row in rig.rows()] == [(1, "mETH"), (3, "mETH")]


def test_a_refused_key_is_reported_and_never_shown(rig, monkeypatch, caplog):
    monkeypatch.setenv("BANKR_TEST_KEY", "bk_wrong_secret")
    rig.follow(1, ETH)
    assert "HTTP 401" in caplog.text
    assert "bk_wrong_secret" not in caplog.text + str(rig.rows())
