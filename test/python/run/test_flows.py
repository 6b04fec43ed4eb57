"""`mettle deposit` and `mettle withdraw` on the local chain."""

import pytest
from support.commands import attempt, config, mettle, refusal, status

from agent.run.runner import Runner

HOLDER = '[[agents]]\nname = "Steady Yield"\n'


def test_a_deposit_and_a_withdrawal_hide_the_request_and_the_claim(solo):
    mettle("run", *solo, "--rounds", 8)
    returns = [agent["return_bps"] for agent in status()["agents"]]
    for target in ("index", "solo"):
        assert "Deposited $1,250.50" in mettle("deposit", target, "$1,250.50").out
        assert "Withdrew $250.50" in mettle("withdraw", target, "250.5").out
        assert "worth $1,000.00" in refusal("withdraw", target, 1_001)
        assert "Withdrew $1,000.00" in mettle("withdraw", target).out
        assert "hold no shares" in refusal("withdraw", target)
    assert "choose index or one of: Solo" in refusal("deposit", "nobody", 5)
    assert [agent["return_bps"] for agent in status()["agents"]] == returns
    mettle("verify")


def test_a_deposit_into_a_paused_battle_waits_for_it_and_changes_no_return(tmp_path, solo):
    mettle("run", *solo, "--rounds", 8, "--home", tmp_path / "alone")
    mettle("battle", "start", *solo)
    assert "once the battle is running" in mettle("deposit", "Solo", 90_000).out
    mettle("run", "--rounds", 8)
    assert "Deposited $90,000.00" in mettle("deposit", "Solo").out
    (backed,), (alone,) = status()["agents"], status("--home", tmp_path / "alone")["agents"]
    assert backed["return_bps"] == pytest.approx(alone["return_bps"], abs=1e-9) != 0
    assert backed["balance_usd"] == pytest.approx(10 * alone["balance_usd"])


def test_a_depositor_gets_out_of_a_battle_that_was_abandoned_with_a_position_open(tmp_path, monkeypatch):
    mettle("battle", "start", "--config", config(tmp_path, HOLDER))
    mettle("deposit", "Steady Yield", 1_000)
    step = Runner.step

    def interrupted_in_round_three(self, *args):
        if step(self, *args) or status()["round"] == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Runner, "step", interrupted_in_round_three)
    assert attempt("run").code == 130
    mettle("battle", "end", "--now")
    assert "Withdrew $999.04" in mettle("withdraw", "Steady Yield").out
    mettle("verify")
