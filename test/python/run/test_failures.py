"""One agent's failure sinks nothing else, and is never shown as a choice (promise 9)."""

import csv
import io
import json

import pytest
from support.commands import attempt, config, exported, mettle, status
from support.models import Reply, decision, model_server

from agent.chain.errors import RevertError
from agent.contracts.arena import Arena
from agent.contracts.contract import Contract
from agent.errors import MettleError
from agent.home import Home
from agent.run.team import Team

RIVAL = '[[agents]]\nname = "Breakout Hunter"\n'


def with_model(tmp_path, server, **brain):
    return "--config", config(tmp_path, f'[[agents]]\nname = "Thinker"\nbrain = {server.brain_toml(**brain)}\n{RIVAL}')


def board():
    return {agent["name"]: agent for agent in status()["agents"]}


def test_a_model_that_answers_once_in_twenty_is_shown_so_with_one_alert(tmp_path):
    with model_server([decision(), Reply("slow down", status=429)]) as server:
        ran = mettle("run", *with_model(tmp_path, server), "--rounds", 20)
    assert (board()["Thinker"]["model_rounds"], board()["Thinker"]["rounds"]) == (1, 20)
    assert "1 of 20" in ran.out
    assert ran.err.count("rate_limited") == 1
    decisions = exported("decisions")
    failed = [row for row in decisions if row["agent"] == "Thinker"][1:]
    assert {(row["status"], row["tx_hash"], row["score"], len(row["legs"])) for row in failed} == {
        ("rate_limited", None, None, 0)
    }
    assert {row["status"] for row in decisions if row["agent"] != "Thinker"} == {"decided"}
    mettle("verify")


def test_thinking_comes_off_the_result_until_the_budget_is_spent_and_a_replay_is_free(tmp_path):
    prices = {"input_usd_per_million": 100, "output_usd_per_million": 500, "max_tokens": 100, "budget_usd": 0.5}
    with model_server(decision()) as server:
        flags = *with_model(tmp_path, server, **prices), "--rounds", 30, "--quiet"
        assert "budget_spent" in mettle("run", *flags).err
        first, calls, thinker = exported("decisions"), len(server.requests), board()["Thinker"]
        mettle("run", *flags)
        assert len(server.requests) == calls
    assert 0 < calls == thinker["model_rounds"] < 30
    assert thinker["inference_usd"] == pytest.approx(0.02 * calls)
    assert thinker["net_return_bps"] == pytest.approx(thinker["return_bps"] - 0.02 * calls)
    assert exported("decisions") == first


def test_a_models_words_stay_text_in_the_terminal_and_in_a_spreadsheet(tmp_path):
    words = "=1+1 In at $2,950, out by $3,100 **now** ![x](y.png) [bold]:smile:[/bold]"
    with model_server(decision(rationale=f"{words}\x1b[2J")) as server:
        out = mettle("run", *with_model(tmp_path, server), "--rounds", 1).out
    assert words in out and "\x1b" not in out
    row = next(csv.DictReader(io.StringIO(mettle("export", "decisions", "--csv").out)))
    assert row["rationale"].startswith(f"'{words}")


def test_a_seal_that_reverts_costs_that_agent_alone(monkeypatch):
    seal = Arena.seal

    def too_late_for_the_first_vault(self, vault, round_, *rest):
        late = round_ == 2 and vault == self.factory.read("vaults", 0)
        return seal(self, vault, round_ - late, *rest)

    monkeypatch.setattr(Arena, "seal", too_late_for_the_first_vault)
    assert "NotNextRound" in mettle("run", "--rounds", 3).err
    lost = [(row["agent"], row["round"]) for row in exported("decisions") if row["status"] == "not_sealed"]
    assert lost == [("Momentum Alpha", 2)]
    assert sum(bool(row["tx_hash"]) for row in exported("decisions")) == 20
    mettle("verify")


def test_a_failed_rebalance_is_logged_and_sinks_nothing(tmp_path, monkeypatch):
    read = Contract.read

    def refusing(self, function, *args, **options):
        if function == "allocate":
            raise RevertError("TooManyHoldings()")
        return read(self, function, *args, **options)

    monkeypatch.setattr(Contract, "read", refusing)
    ran = mettle("run", "--config", config(tmp_path, f"arena.min_epochs = 2\n{RIVAL}"), "--rounds", 15)
    assert "the index could not allocate" in ran.err
    assert board()["Breakout Hunter"]["rounds"] == 15


@pytest.mark.parametrize("error", [MettleError("a passing fault"), ZeroDivisionError("a passing fault")])
def test_the_loop_survives_a_failed_round_and_loses_nothing(tmp_path, monkeypatch, solo, error):
    mettle("run", *solo, "--rounds", 6, "--home", tmp_path / "calm")
    seal, faults = Team._seal, [error]

    def failing_once(self, sender, round_, *rest):
        if round_ == 3 and faults:
            raise faults.pop()
        seal(self, sender, round_, *rest)

    monkeypatch.setattr(Team, "_seal", failing_once)
    ran = mettle("run", *solo, "--loop", "--duration", "24h")
    assert "a passing fault" in ran.err and "Traceback" not in ran.err
    assert "a passing fault" in Home.find().log_file.read_text()
    assert exported("decisions") == exported("decisions", "--home", tmp_path / "calm")


def test_a_class_of_ones_own_that_crashes_loses_its_round(tmp_path, monkeypatch):
    (tmp_path / "crashing_brain.py").write_text(
        "class Brain:\n    def decide(self, situation):\n        return 1 / 0\n"
    )
    monkeypatch.chdir(tmp_path)
    own = '[[agents]]\nname = "Own"\nbrain = { provider = "python", import_path = "crashing_brain:Brain" }\n'
    mettle("run", "--config", config(tmp_path, own + RIVAL), "--rounds", 2)
    assert [(row["source"], row["status"]) for row in exported("decisions")] == [
        ("custom", "brain_error"),
        ("rule", "decided"),
    ] * 2


def test_check_says_which_model_is_wrong(tmp_path):
    with model_server("OK") as good, model_server(Reply("bad key", status=401)) as bad:
        agents = "".join(
            f'[[agents]]\nname = "{name}"\nbrain = {server.brain_toml()}\n'
            for name, server in [("A", good), ("B", bad)]
        )
        ran = attempt("check", "--config", config(tmp_path, agents), "--json")
        assert (len(good.requests), len(bad.requests)) == (1, 1)
    assert ran.code == 1
    assert [check["what"] for check in json.loads(ran.out)["checks"] if not check["ok"]] == ["test-model (B)"]
