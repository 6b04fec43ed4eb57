"""`mettle verify` names the first mismatch, and `mettle sync` repairs what the chain can."""

import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from support.commands import attempt, config, exported, mettle, refusal, whole_record
from support.prices import write_market

from agent.decision import Leg
from agent.home import Home
from agent.ledger import Boundary, Crossing, Outcome
from agent.market import replay
from agent.market.simulated import simulated_market
from agent.settings.market import MarketSettings
from agent.verify.marks import RealPrices

ROSTER = 'arena.min_epochs = 2\n[[agents]]\nname = "Momentum Alpha"\n[[agents]]\nname = "MAX"\n'
FIFTH = "agent = 'MAX' AND round = 5"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    write_market(folder / "prices", 80)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("METTLE_DATABASE_URL", raising=False)
        mettle("run", "--config", config(folder, ROSTER), "--prices", folder / "prices", "--home", folder / "home")
    return folder


@pytest.fixture
def battle(played):
    """A copy of the played battle, in the test's home."""
    shutil.copytree(played / "home", Home.find().path)
    return played


def edit(statement):
    with closing(sqlite3.connect(Home.find().database_file)) as db, db:
        assert db.execute(statement).rowcount


def export_file(folder, records):
    (folder / "export.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return "--export", folder / "export.jsonl"


def test_an_honest_battle_passes_with_its_store_its_export_and_its_prices(battle, tmp_path):
    flags = export_file(tmp_path, exported("decisions"))
    report = json.loads(mettle("verify", *flags, "--prices", battle / "prices", "--json").out)
    sealed = len(exported("decisions"))
    assert (report["ok"], report["decisions"], report["scores"]) == (True, sealed, sealed)
    assert len(report["checked"]) == 4


@pytest.mark.parametrize(
    ("statement", "message", "repairable"),
    [
        (f"UPDATE decisions SET rationale = 'I knew it' WHERE {FIFTH}", "MAX in round 5: the rationale", False),
        (f"UPDATE decisions SET model = 'a famous model' WHERE {FIFTH}", "MAX in round 5: the rationale", False),
        (f"DELETE FROM decisions WHERE {FIFTH}", "MAX in round 5: the store lacks a decision", False),
        (f"""UPDATE decisions SET legs = '[{{"asset":"USDY","size_bps":7}}]' WHERE {FIFTH}""", "USDY 0.07%", True),
        (f"UPDATE results SET return_wad = '1000' WHERE {FIFTH}", "MAX in round 5, return: the store has 1000", True),
        (f"UPDATE results SET score = 99 WHERE {FIFTH}", "MAX in round 5, score", True),
        ("DELETE FROM results WHERE round = 5 AND agent NOT LIKE '%twin%'", "round 5: the result is missing", True),
        ("DELETE FROM rounds WHERE round = 5", "round 5 is on the chain, but missing", True),
        ("UPDATE agents SET share_price = '2000000000000000000' WHERE name = 'MAX'", "MAX on the board", True),
    ],
)
def test_an_edited_store_is_caught(battle, statement, message, repairable):
    honest = whole_record()
    edit(statement)
    assert message in refusal("verify")
    mettle("sync")
    assert (whole_record() == honest) == repairable
    assert attempt("verify").code == (0 if repairable else 1) or "DELETE FROM decisions" in statement


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[9].update(rationale="I knew it"), "MAX in round 5: the rationale in the export"),
        (lambda rows: rows[9].update(return_bps=250.0), "MAX in round 5, return in bps"),
        (lambda rows: rows[9].update(status="timed_out"), "says timed_out, but it was traded"),
        (
            lambda rows: rows[9].update(return_bps=None, return_wad=None, share_price=None, score=None),
            "round 5, return",
        ),
        (lambda rows: rows.__delitem__(slice(8, 10)), "in round 5: the export lacks a decision"),
        (lambda rows: rows.__delitem__(slice(-2, None)), "the export lacks a decision"),
        (lambda rows: rows.append(rows[-1] | {"round": 500}), "round 500, which the chain has not settled"),
        (lambda rows: rows.insert(9, rows[9]), "two decisions"),
        (lambda rows: rows.reverse(), "not oldest first"),
        (lambda rows: rows[3].pop("legs"), "line 4"),
    ],
)
def test_an_edited_export_is_caught(battle, tmp_path, change, message):
    records = exported("decisions")
    change(records)
    assert message in refusal("verify", *export_file(tmp_path, records))


def test_a_false_mark_is_caught_by_the_real_prices_alone(played, monkeypatch):
    honest = replay._ReplayMarket.mark

    def lying(self, boundary):
        mark = honest(self, boundary)
        return mark._replace(
            prices={**mark.prices, "mETH": mark.prices["mETH"] * (102 if boundary == 3 else 100) // 100}
        )

    with monkeypatch.context() as patch:
        patch.setattr(replay._ReplayMarket, "mark", lying)
        mettle("run", "--config", played / "battle.toml", "--prices", played / "prices", "--rounds", 4)
    assert "taken on trust" in mettle("verify").out
    line = refusal("verify", "--prices", played / "prices")
    assert "the mark of mETH at boundary 3" in line and "200 bps" in line


def test_a_contract_that_disagrees_with_the_ledger_is_caught(battle, monkeypatch):
    monkeypatch.setattr("agent.contracts.arena.Arena.fee_bps", 9)
    assert "share price: the chain has" in refusal("verify")


def test_prices_from_another_time_are_no_proof(battle, tmp_path):
    write_market(tmp_path / "other", 80, start=1_500_000_000 // 86_400 * 86_400)
    assert "cover none of the chain's marks" in refusal("verify", "--prices", tmp_path / "other")


@pytest.mark.parametrize(
    ("outcome", "held", "counted"),
    [(Outcome.NONE, (), False), (Outcome.VOID, (), True), (Outcome.NONE, (Leg("mETH", 1),), True)],
)
def test_a_skip_that_had_a_price_is_counted_only_when_something_was_at_stake(outcome, held, counted):
    witness = RealPrices(simulated_market(MarketSettings(), 3_600, 1), 50)
    page = SimpleNamespace(boundary=1, state=Boundary.SKIPPED, entries={"vault": SimpleNamespace(outcome=outcome)})
    witness.check(page, {"vault": Crossing(legs=held)}, None)
    assert witness.conclude(None, 2).endswith("though a price exists: 1.") is counted
