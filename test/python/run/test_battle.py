"""Whole battles on the local chain."""

import csv
import io
import json
from pathlib import Path

import pytest
from support.commands import config, exported, mettle, status, whole_record
from support.prices import walk, write_candles, write_market

from agent.contracts.deployment import load_deployment
from agent.home import Home
from agent.store.opening import open_battle

ROSTER = {"Momentum Alpha", "Breakout Hunter", "Volatility Harvester", "Steady Yield", "Mean Reversion", "ZERO", "MAX"}


def test_the_default_battle_says_what_it_is_and_the_index_allocates():
    lines = mettle("run", "--rounds", 40).out.splitlines()
    assert lines[0].startswith("SIMULATED") and "planted trends" in lines[0]
    assert "dashboard" in lines[-2] and "--prices" in lines[-1]
    assert sum("| tx 0x" in line for line in lines) == 7 * 40

    board = status()
    assert (board["status"], board["round"], board["mode"]) == ("ended", 40, "simulated")
    assert {agent["name"] for agent in board["agents"]} == ROSTER
    assert {(agent["rounds"], agent["model_rounds"]) for agent in board["agents"]} == {(40, 0)}
    assert {line["name"] for line in board["baselines"]} == {"Cash", "Buy and hold", "Coin flip"}
    rounds = exported("rounds")
    assert [row["round"] for row in rounds] == list(range(1, 41))
    assert all(row["gas"] > 0 and row["commentary"] for row in rounds)
    assert not any(row["index_weights"] for row in rounds[:31]) and rounds[-1]["index_weights"]
    assert {row["agent"] for row in exported("reviews")} == {"ZERO", "MAX"}

    with open_battle(Home.find()) as (_, battle):
        committed = load_deployment(Path(__file__).parents[3] / "deployed.json")
        assert battle.deployment["contracts"] == committed.contracts.model_dump()


def test_five_rounds_run_with_no_anvil_and_give_the_same_record(tmp_path, monkeypatch):
    mettle("run", "--preset", "duel", "--rounds", 5, "--home", tmp_path / "anvil")
    monkeypatch.setenv("METTLE_ANVIL", "none")
    assert "(eth-tester)" in mettle("run", "--preset", "duel", "--rounds", 5).out
    assert whole_record() == whole_record("--home", tmp_path / "anvil")


def test_changing_later_prices_changes_no_earlier_decision(tmp_path):
    """Promise 1, off the chain. Candle 59 closes at boundary 9."""
    records = []
    for factor in (2, 0.5):
        folder = tmp_path / f"times {factor}"
        for seed, coin in enumerate(("BTC", "ETH", "SOL")):
            closes = walk(100, seed)
            write_candles(folder / f"{coin}USDT_1h.csv", closes[:59] + [close * factor for close in closes[59:]])
        mettle("run", "--prices", folder, "--rounds", 12, "--quiet")
        changed_at = next(row["round"] for row in exported("rounds") if row["starts_at"] == "2024-01-03T12:00:00Z")
        sealed = [(row["round"], row["rationale_hash"], row["legs"]) for row in exported("decisions")]
        records.append(([one for one in sealed if one[0] <= changed_at], sealed))
    (early, everything), (other_early, other_everything) = records
    assert len(early) >= 7 * 8
    assert early == other_early
    assert everything != other_everything


def test_baselines_pay_the_fee_and_buy_and_hold_never_rebalances(tmp_path, solo):
    write_market(tmp_path / "prices", 100, coins=("BTC", "ETH"))
    out = mettle("run", *solo, "--prices", tmp_path / "prices", "--rounds", 300).out
    assert "MNT is left out" in out and "all that the prices allow" in out

    rounds, lines = exported("rounds"), {line["name"]: line for line in status()["baselines"]}
    growth = [
        walk(100, seed, 100.0 * (seed + 1))[-1] / rounds[0]["prices"][asset]
        for seed, asset in enumerate(("fBTC", "mETH"))
    ]
    assert lines["Buy and hold"]["return_bps"] == pytest.approx((0.999 * sum(growth) / 2 - 1) * 10_000, abs=0.01)
    assert lines["Cash"]["return_bps"] == 0
    assert lines["Coin flip"]["measures"]["turnover"] > 0.3


def test_a_gap_is_skipped_and_no_price_is_made_up(tmp_path):
    """Promise 9."""
    write_market(tmp_path / "prices", 120, missing=range(58, 70))
    holder = config(tmp_path, '[[agents]]\nname = "Steady Yield"')
    ran = mettle("run", "--config", holder, "--prices", tmp_path / "prices")
    assert "skipped" in ran.err

    skipped = [row["round"] for row in exported("rounds") if row["boundary"] == "skipped"]
    decisions = {row["round"]: row for row in exported("decisions")}
    assert len(skipped) == 3
    assert [decisions[round_]["status"] for round_ in skipped] == ["void", "no_price", "no_price"]
    assert decisions[skipped[1]]["tx_hash"] is None
    assert decisions[skipped[0] - 1]["score"] == 50
    assert "match the real prices" in mettle("verify", "--prices", tmp_path / "prices").out


def test_the_loss_rail_overrules_an_agent_in_a_crash(tmp_path):
    rising = [100 * 1.01**n * (1 + 0.002 * (n % 2)) for n in range(80)]
    write_candles(tmp_path / "BTCUSDT_1h.csv", rising[:51] + [close * 0.7 for close in rising[51:]])
    agent = config(tmp_path, '[[agents]]\nname = "Bull"\nhome = "fBTC"\nmax_daily_loss_bps = 500')
    ran = mettle("run", "--config", agent, "--prices", tmp_path / "BTCUSDT_1h.csv")
    (railed,) = [row for row in exported("decisions") if row["status"] == "daily_loss_rail"]
    assert railed["legs"] and railed["move_bps"] == 0
    assert ran.err.count("daily-loss rail") == 1
    mettle("verify")


def test_a_two_day_holdout(tmp_path, solo):
    write_market(tmp_path / "prices", 300)
    mettle(
        "run", "--config", config(tmp_path, 'round = "48h"\n' + solo[1].read_text()), "--prices", tmp_path / "prices"
    )
    assert [row["starts_at"][8:10] for row in exported("rounds")] == ["04", "06", "08", "10"]


def test_a_finished_battle_makes_way_and_teaches_the_next_nothing(tmp_path):
    mettle("run", "--rounds", 10, "--seed", 2, "--quiet")
    first = exported("decisions")
    mettle("run", "--rounds", 8, "--quiet")
    mettle("run", "--rounds", 8, "--quiet", "--home", tmp_path / "fresh")
    assert whole_record()[1:] == whole_record("--home", tmp_path / "fresh")[1:]
    assert status()["battle"] == 2
    assert exported("decisions", "--battle", 1) == first


def test_a_started_battle_is_played_by_a_run_with_no_flags_until_its_duration_is_over():
    assert "run --loop" in mettle("battle", "start", "--preset", "duel", "--duration", "6m").out
    assert [(agent["name"], agent["rounds"]) for agent in status()["agents"]] == [("ZERO", 0), ("MAX", 0)]
    assert "final results after 6 rounds" in mettle("run", "--loop").out
    assert [row["status"] for row in exported("decisions") if row["agent"] == "MAX"] == ["decided", "held", "held"] * 2


def test_a_dry_run_prints_decisions_and_leaves_nothing():
    out = mettle("run", "--dry-run", "--rounds", 2).out
    assert out.count("rules:") == 14
    assert not Home.find().path.exists()


def test_csv_holds_the_same_decisions_as_json(solo):
    mettle("run", *solo, "--rounds", 3)
    rows = list(csv.DictReader(io.StringIO(mettle("export", "decisions", "--csv").out)))
    assert [(int(row["round"]), json.loads(row["legs"]), row["rationale"], row["return_wad"]) for row in rows] == [
        (row["round"], row["legs"], row["rationale"], row["return_wad"]) for row in exported("decisions")
    ]


def test_real_prices_through_the_crash(shared):
    folder = shared / "data/crash-weeks"
    settings = config(Home.find().path.parent, "market.start = 2025-10-08\nmarket.end = 2025-10-12")
    mettle("run", "--config", settings, "--prices", folder, "--quiet")
    marks = [row["prices"]["MNT"] for row in exported("rounds")]
    assert min(marks) < 0.75 * max(marks)
    assert "the furthest by 0.0 bps" in mettle("verify", "--prices", folder).out
