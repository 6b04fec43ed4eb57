"""`mettle backtest` as a user meets it."""

import subprocess
import sys

import pytest
from support.prices import write_market

from agent.cli import main
from agent.home import Home

ONE = '[[agents]]\nname = "One"\n'


def test_json_keeps_agents_apart_from_baselines_and_twins(backtest):
    found = backtest("--rounds", 30)

    assert (found["kind"], found["mode"], found["rounds"]) == ("backtest", "simulated", 30)
    assert len(found["agents"]) == 7
    assert {each["name"] for each in found["baselines"]} == {"Cash", "Buy and hold", "Coin flip"}
    assert {each["name"] for each in found["twins"]} == {"ZERO (twin)", "MAX (twin)"}
    returns = [agent["return_bps"] for agent in found["agents"]]
    assert returns == sorted(returns, reverse=True)


def test_the_table_says_first_that_it_is_a_backtest_and_shows_names_as_text(config, capsys):
    assert main(["backtest", "--config", str(config('[[agents]]\nname = "[red]x[/red] :tada:"'))]) == 0

    out = capsys.readouterr().out
    assert out.startswith("BACKTEST on a simulated market with planted trends.")
    assert "[red]x[/red] :tada:" in out
    assert "Index: $" in out


def test_it_needs_no_chain_and_no_store_and_leaves_no_home():
    script = "import sys; from agent.cli import main; main(['backtest', '--json']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    loaded = set(done.stdout.splitlines()[-1].split())
    assert "agent.backtest.game" in loaded
    assert not loaded & {"web3", "eth_account", "sqlalchemy", "anthropic", "openai"}
    assert not Home.find().path.exists()


def test_the_seed_alone_decides_the_result(backtest):
    first, again, other = (backtest("--rounds", 40, "--seed", seed) for seed in (5, 5, 6))

    assert first == again
    assert first["agents"] != other["agents"]


@pytest.mark.parametrize(
    ("flags", "rounds"), [((), 120), (("--duration", "9h"), 3), (("--duration", "2d", "--rounds", 1), 1)]
)
def test_it_plays_as_many_rounds_as_a_battle_would(backtest, config, flags, rounds):
    assert backtest("--config", config(ONE), *flags)["agents"][0]["rounds"] == rounds


def test_a_replay_ends_with_its_files(backtest, tmp_path):
    write_market(tmp_path / "prices", 200)

    found = backtest("--prices", tmp_path / "prices", "--rounds", 5_000)

    assert (found["mode"], found["end"]) == ("replay", "2024-01-09T08:00:00Z")


@pytest.mark.parametrize("rounds", [254, 255, 256, 700])
def test_gathering_rounds_in_batches_loses_none(backtest, config, rounds):
    found = backtest("--config", config(ONE + "review = {}"), "--rounds", rounds)

    for player in found["agents"] + found["twins"] + found["baselines"]:
        assert player["rounds"] == rounds
    for baseline in found["baselines"]:
        assert baseline["pnl_usd"] == pytest.approx(baseline["return_bps"])  # Of $10,000, a bp is a dollar.


def test_a_live_agents_file_is_tested_without_its_network(backtest, config):
    live = config('network.name = "base-sepolia"\n' + ONE, "live.toml")

    assert backtest("--config", live) == backtest("--config", config(ONE))


def test_a_brain_that_fails_is_counted_and_never_shown_as_choosing_cash(backtest, config, tmp_path, monkeypatch):
    (tmp_path / "broken_brain.py").write_text("class Broken:\n    def decide(self, situation):\n        1 / 0\n")
    monkeypatch.syspath_prepend(tmp_path)

    found = backtest(
        "--config", config(ONE + 'brain = { provider = "python", import_path = "broken_brain:Broken" }'), "--rounds", 9
    )

    assert "One made no decision in 9 of 9 rounds and held cash: brain_error in 9." in found["notes"]
    assert found["agents"][0]["average_score"] is None


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--config", "absent.toml"), "cannot read absent.toml"),
        (("--rounds", 10**9), "over the limit"),
        (("--report", "absent/report.html"), "there is no folder absent"),
        (("--compare", "a.toml", "b.toml", "--config", "c.toml"), "leave out --config"),
    ],
)
def test_bad_input_is_refused_in_one_line(refusal, flags, cause):
    (line,) = refusal(*flags).splitlines()
    assert cause in line


def test_a_length_that_no_calendar_holds_is_refused_before_it_is_played(refusal, config):
    assert "past the year 9999" in refusal("--config", config('round = "365d"'), "--rounds", 9_000)


@pytest.mark.parametrize("flags", [["--live"], ["--network", "base-sepolia"], ["--report", "battle.toml"]])
def test_flags_that_make_no_sense_here_are_refused(flags):
    with pytest.raises(SystemExit, match="2"):
        main(["backtest", *flags])
