import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from pydantic import ValidationError
from sqlalchemy import func, insert, select
from support.rows import row
from support.waiting import PATIENCE_SECONDS

from agent.brain.base import Prompt
from agent.brain.build import estimate_cost_usd
from agent.brain.calls import MemoryCalls
from agent.brain.metered import MeteredModel
from agent.brain.wire import NOTHING_USED, Outcome, Usage
from agent.decision import Status
from agent.settings.brain import BrainSettings
from agent.store import tables
from agent.store.calls import StoredCalls
from agent.store.database import Store
from agent.units import DAY, WAD

DOLLAR = Outcome(Status.DECIDED, "", "yes", Usage(input_tokens=5, output_tokens=100), answered=True)


class Metered:
    """A model whose longest reply costs a dollar."""

    def __init__(self, log, outcome=DOLLAR, reuse=False, **more):
        prices = {"max_tokens": 100, "input_usd_per_million": 0, "output_usd_per_million": 10_000}
        settings = BrainSettings(**{"provider": "openai", "model": "m", **prices, **more})
        self.sent, self.wall, self.outcome = 0, 100 * DAY, outcome
        self.model = MeteredModel(settings, self._send, log, reuse=reuse, wall_clock=lambda: self.wall)

    def _send(self, *_):
        self.sent += 1
        return self.outcome() if callable(self.outcome) else self.outcome

    def ask(self, number=0):
        return self.model.ask(Prompt("system", f"question {number}"), now=number * DAY, timeout_seconds=5)

    def answered(self, count):
        return sum(self.ask(number).status is Status.DECIDED for number in range(count))


@pytest.fixture
def store(tmp_path):
    store = Store(f"sqlite:///{tmp_path}/mettle.db")
    with store.write() as db:
        for battle_id in (1, 2):
            db.execute(insert(tables.battles), row(tables.battles, id=battle_id))
            for name in ("Alpha", "Beta"):
                db.execute(insert(tables.agents), row(tables.agents, battle_id=battle_id, name=name, inference_usd=0))
    yield store
    store.close()


@pytest.fixture(params=["memory", "store"])
def log(request):
    return MemoryCalls() if request.param == "memory" else StoredCalls(request.getfixturevalue("store"), 1, "Alpha")


def board(store):
    agents = tables.agents.c
    with store.read() as db:
        return {
            (battle, name): cost / WAD
            for battle, name, cost in db.execute(select(agents.battle_id, agents.name, agents.inference_usd))
            if cost
        }


def test_calls_stop_before_the_budget_is_passed(log):
    metered = Metered(log, budget_usd="2.5")
    assert (metered.answered(5), metered.sent, log.charged_usd) == (2, 2, 2)
    refused = metered.ask()
    assert refused.status is Status.BUDGET_SPENT and "budget_usd = 2.5" in refused.error


def test_the_default_daily_cap_follows_the_wall_clock_and_not_the_battles(log):
    metered = Metered(log)
    assert metered.answered(8) == 5
    metered.wall += DAY
    assert metered.answered(8) == 5


def test_a_402_stops_all_further_calls(log):
    metered = Metered(log, Outcome(Status.BUDGET_SPENT, "out of credit", usage=NOTHING_USED))
    assert [metered.ask(number).error for number in range(3)] == ["out of credit"] * 3
    assert metered.sent == 1


def test_calls_in_flight_together_cannot_overspend(log):
    started, release = threading.Semaphore(0), threading.Event()
    metered = Metered(log, lambda: (started.release(), release.wait(PATIENCE_SECONDS), DOLLAR)[-1], budget_usd=2)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(metered.ask, number) for number in range(2)]
        assert started.acquire(timeout=PATIENCE_SECONDS) and started.acquire(timeout=PATIENCE_SECONDS)
        third = metered.ask(2)
        release.set()
    assert [call.result().status for call in calls] == [Status.DECIDED] * 2
    assert (third.status, log.charged_usd) == (Status.BUDGET_SPENT, 2)


def test_a_replay_repeats_exactly_and_spends_nothing(store):
    first = Metered(StoredCalls(store, 1, "Alpha"), reuse=True, budget_usd=3)
    calls = [first.ask(number) for number in range(5)]
    log = StoredCalls(store, 2, "Alpha")
    again = Metered(log, reuse=True, budget_usd=3, daily_budget_usd=0)
    assert [again.ask(number)._replace(reused=False) for number in range(5)] == calls
    assert (again.sent, log.spent_on_day_usd(again.wall)) == (0, 3)
    assert board(store) == {(1, "Alpha"): 3, (2, "Alpha"): 3}


@pytest.mark.parametrize(
    ("outcome", "second", "sent"),
    [
        (DOLLAR, {"reuse": True}, 0),
        (DOLLAR._replace(status=Status.REFUSED), {"reuse": True}, 0),
        (DOLLAR, {"reuse": False}, 1),
        (DOLLAR, {"reuse": True, "model": "another"}, 1),
        (DOLLAR, {"reuse": True, "max_tokens": 200}, 1),
        (Outcome(Status.TIMED_OUT), {"reuse": True}, 1),
        (Outcome(Status.RATE_LIMITED), {"reuse": True}, 1),
    ],
)
def test_only_the_same_models_own_answer_is_reused(log, outcome, second, sent):
    Metered(log, outcome).ask()
    again = Metered(log, **second)
    assert again.ask().reused == (not sent)
    assert again.sent == sent


def test_a_resumed_battle_keeps_its_total_and_is_not_charged_twice(store):
    Metered(StoredCalls(store, 1, "Alpha"), reuse=True).answered(2)
    log = StoredCalls(store, 1, "Alpha")
    assert Metered(log, reuse=True).ask(1).reused
    assert (log.charged_usd, board(store)) == (2, {(1, "Alpha"): 2})
    with store.read() as db:
        assert db.scalar(select(func.count()).select_from(tables.model_calls)) == 2


def test_a_backtest_has_its_own_total_but_shares_the_agents_daily_cap(store):
    assert Metered(StoredCalls(store, None, "Alpha"), budget_usd=3).answered(9) == 3
    assert Metered(StoredCalls(store, None, "Alpha"), budget_usd=3).answered(9) == 2
    assert Metered(StoredCalls(store, None, "Beta"), budget_usd=3).answered(9) == 3
    assert board(store) == {}


def test_a_call_that_cannot_be_recorded_is_not_used_but_still_counts(store, caplog):
    log = StoredCalls(store, 1, "Not on the board")
    assert Metered(log).ask().status is Status.BRAIN_ERROR
    assert log.charged_usd == 1 and "could not be made or recorded" in caplog.text
    with store.read() as db:
        assert db.scalar(select(func.count()).select_from(tables.model_calls)) == 0


@pytest.mark.parametrize(
    ("base_url", "free"),
    [
        (None, False),
        ("http://localhost.example/v1", False),
        ("http://localhost:11434/v1", True),
        ("http://127.0.0.1:8000/v1/", True),
        ("http://[::1]:8000/v1", True),
    ],
)
def test_only_a_loopback_server_is_free_by_default(base_url, free):
    cost = estimate_cost_usd(BrainSettings(provider="openai", model="m", base_url=base_url), 1_000)
    assert cost == (0 if free else Decimal("21.75"))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"model": "m"}, "does not use model"),
        ({"provider": "openai"}, "needs model"),
        ({"provider": "python"}, "needs import_path"),
        ({"provider": "openai", "model": "m", "input_usd_per_million": 1}, "or neither"),
        ({"provider": "openai", "model": "m", "base_url": "localhost:8000"}, "write an address"),
        ({"provider": "openai", "model": "m", "base_url": "http://me:hunter2@host/v1"}, "no login"),
    ],
)
def test_settings_that_make_no_sense_are_refused(table, words):
    with pytest.raises(ValidationError, match=words) as refusal:
        BrainSettings(**table)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("table", [{}, {"provider": "bankr", "model": "m", "budget_usd": 0.1}])
def test_settings_survive_being_stored(table):
    settings = BrainSettings(**table)
    assert BrainSettings.model_validate_json(settings.model_dump_json()) == settings
