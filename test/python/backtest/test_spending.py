"""A paid model is never called without a yes, and never asked the same thing twice."""

import io

import pytest
from sqlalchemy import func, select
from support.models import Reply, decision, model_server

from agent.home import Home
from agent.store import tables
from agent.store.database import Store

PRICES = {"input_usd_per_million": 10, "output_usd_per_million": 50}
CALL_USD = 0.002
"""What the stand-in's 100 and 20 tokens cost."""


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def server():
    with model_server(decision()) as running:
        yield running


@pytest.fixture
def paid(server, config):
    def write(name="paid.toml", persona="", **brain):
        return config(
            f'[[agents]]\nname = "Paid"\npersona = "{persona}"\nbrain = {server.brain_toml(**PRICES, **brain)}', name
        )

    return write


def count(table):
    store = Store(Home.find().store_url)
    with store.read() as db:
        found = db.scalar(select(func.count()).select_from(table))
    store.close()
    return found


def test_with_nobody_to_ask_it_shows_the_cost_and_calls_nothing(server, paid, refusal):
    assert refusal("--config", paid(), "--rounds", 100).splitlines() == [
        "Paid: about 100 calls to test-model, likely $1.45.",
        "error: this backtest is likely to cost $1.45; add --yes to spend it",
    ]
    assert not server.requests


@pytest.mark.parametrize("answer", ["\n", "n\n", ""])
def test_anything_but_a_yes_spends_nothing(server, paid, refusal, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", Terminal(answer))

    assert "Spend about $0.07? [y/N] error: stopped" in refusal("--config", paid(), "--rounds", 5)
    assert not server.requests


def test_a_yes_plays_and_the_cost_counts_against_the_result(server, paid, backtest, monkeypatch):
    monkeypatch.setattr("sys.stdin", Terminal("y\n"))

    (agent,) = backtest("--config", paid(), "--rounds", 5)["agents"]

    assert len(server.requests) == agent["model_rounds"] == 5
    assert agent["inference_usd"] == pytest.approx(5 * CALL_USD)
    assert agent["return_bps"] - agent["net_return_bps"] == pytest.approx(5 * CALL_USD)
    assert count(tables.battles) == 0


def test_a_repeat_asks_nobody_needs_no_key_and_stores_nothing_more(server, paid, backtest, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-test-key")
    flags = "--config", paid(api_key_env="MY_KEY"), "--rounds", 5
    first = backtest(*flags, "--yes")
    monkeypatch.delenv("MY_KEY")

    assert backtest(*flags) == first
    assert len(server.requests) == count(tables.model_calls) == 5


def test_a_longer_run_pays_only_for_its_new_rounds(server, paid, backtest, refusal):
    backtest("--config", paid(), "--rounds", 5, "--yes")

    assert "about 1 call to" in refusal("--config", paid(), "--rounds", 6)
    backtest("--config", paid(), "--rounds", 8, "--yes")
    assert len(server.requests) == 8


def test_a_comparison_asks_once_for_both_before_either_spends(server, paid, refusal):
    said = refusal("--compare", paid("a.toml"), paid("b.toml", "Bold."), "--rounds", 100)

    assert "likely to cost $2.90" in said
    assert not server.requests


def test_a_missing_key_is_found_before_the_other_version_spends(server, paid, refusal):
    assert "MY_KEY is not set" in refusal("--compare", paid("a.toml"), paid("b.toml", api_key_env="MY_KEY"), "--yes")
    assert not server.requests


def test_the_daily_cap_is_foretold_and_its_rounds_are_counted(paid, backtest, refusal):
    flags = "--config", paid(daily_budget_usd=0.02, max_tokens=100), "--rounds", 12

    assert "It will stop at daily_budget_usd = 0.02" in refusal(*flags)
    found = backtest(*flags, "--yes")
    assert found["agents"][0]["inference_usd"] <= 0.02
    assert any("held cash: budget_spent in" in note for note in found["notes"])


def test_a_run_that_its_budget_ended_repeats_for_nothing(server, paid, backtest):
    flags = "--config", paid(budget_usd=0.02, max_tokens=100), "--rounds", 12
    first = backtest(*flags, "--yes")

    assert backtest(*flags) == first
    assert 0 < len(server.requests) < 12


def test_a_call_that_failed_is_not_taken_for_a_stored_reply(config, backtest, refusal):
    with model_server([decision(), Reply(status=429), decision()]) as server:
        flags = "--config", config(f'[[agents]]\nname = "Paid"\nbrain = {server.brain_toml(**PRICES)}'), "--rounds", 3
        assert backtest(*flags, "--yes")["agents"][0]["model_rounds"] == 2

        assert "add --yes" in refusal(*flags)


def test_a_review_that_fails_is_counted(server, config, backtest):
    rival = config(f'[[agents]]\nname = "MAX"\nbrain = {server.brain_toml()}')

    found = backtest("--config", rival, "--rounds", 8)

    reviews = sum("review your own results" in asked.system for asked in server.requests)
    assert f"Reviews of MAX that failed and changed nothing: {reviews}." in found["notes"]


def test_a_free_local_model_needs_no_yes(server, config, backtest):
    backtest("--config", config(f'[[agents]]\nname = "Free"\nbrain = {server.brain_toml()}'), "--rounds", 3)

    assert len(server.requests) == 3
