"""A backtest ends as the same battle does on anvil."""

import pytest
from sqlalchemy import select
from support.models import decision, model_server
from support.prices import write_market

from agent.cli import main
from agent.cli.status import standing_json
from agent.home import Home
from agent.stats import board
from agent.store import battles, tables
from agent.store.opening import open_battle
from agent.units import BPS, WAD

EAGER_INDEX = "[arena]\nmin_epochs = 5\n"


@pytest.fixture
def both(backtest, capsys):
    """Plays these flags on a chain and as a backtest, checks that the two agree, and returns the backtest."""

    def play(*flags):
        assert main(["run", "--quiet", *map(str, flags)]) == 0
        assert "a local chain (anvil)" in capsys.readouterr().out
        with open_battle(Home.find()) as (store, battle), store.read() as db:
            standings = board(battles.agent_rows(db, battle.id), battle.round_seconds, battle.capital_usd)
            index = db.execute(select(tables.index_rounds).order_by(tables.index_rounds.c.round.desc())).first()

        found = backtest(*flags)
        assert found["rounds"] == battle.settled_rounds
        players = {each["name"]: each for each in found["agents"] + found["baselines"] + found["twins"]}
        assert players.keys() == {each.name for each in standings}
        for on_chain in map(standing_json, standings):
            assert_alike(players[on_chain["name"]], on_chain)
        assert found["index"]["return_bps"] == pytest.approx(BPS * (index.share_price / WAD - 1), abs=0.01)
        for ours, on_chain in zip(found["index"]["vaults"], index.vaults, strict=True):
            assert ours == pytest.approx({name: on_chain[name] for name in ours}, abs=1e-6)
        return found

    return play


def assert_alike(ours, on_chain):
    """The promise is 1 bp. Rounding is all that differs, so a hundredth of that is asked for."""
    figures = ("return_bps", "net_return_bps", "balance_usd", "pnl_usd", "average_score", "rounds", "model_rounds")
    for name in (*figures, "measures"):
        assert ours[name] == pytest.approx(on_chain[name], abs=0.01), (ours["name"], name)
    assert ours["verdict"]["sentence"] == on_chain["verdict"]["sentence"]


def test_the_default_roster_with_its_reviews_agrees(both):
    found = both("--rounds", 60)

    returns = {each["name"]: each["return_bps"] for each in found["agents"] + found["twins"]}
    assert abs(returns["MAX"] - returns["MAX (twin)"]) > 1
    assert abs(found["index"]["return_bps"]) > 10


def test_an_index_that_runs_short_of_cash_agrees(both, config):
    agents = "".join(
        f'[[agents]]\nname = "{strategy} {home}"\nstrategy = "{strategy}"\nhome = "{home}"\n'
        for strategy in ("momentum", "breakout")
        for home in ("mETH", "fBTC", "MNT", "MI4")
    )
    found = both("--config", config(EAGER_INDEX + agents), "--rounds", 25, "--seed", 2)

    assert sum(vault["target"] for vault in found["index"]["vaults"]) == pytest.approx(1)


def test_price_files_with_gaps_agree_even_when_the_last_boundary_is_in_one(both, config, tmp_path):
    write_market(tmp_path / "prices", 120, missing={33, *range(44, 50), *range(62, 66)})

    found = both("--config", config('round = "1h"\n' + EAGER_INDEX), "--prices", tmp_path / "prices", "--rounds", 39)

    assert "Boundaries skipped for want of a price: 9. Holdings were carried over them." in found["notes"]


def test_short_rounds_that_wait_out_the_delay_before_a_skip_agree(both, config, tmp_path):
    write_market(tmp_path / "prices", 80, bar=60, missing={36, 37})
    reviewer = '[[agents]]\nname = "MAX"\nreview = { every = "3m", trial_rounds = 5 }\n[[agents]]\nname = "Plain"\n'

    found = both(
        "--config", config(f'round = "1m"\n{EAGER_INDEX}{reviewer}'), "--prices", tmp_path / "prices", "--rounds", 35
    )

    assert any("skipped" in note for note in found["notes"])


def test_real_prices_through_a_crash_agree(both, config, shared):
    found = both("--config", config(EAGER_INDEX), "--prices", shared / "data" / "crash-weeks", "--rounds", 50)

    assert sum(abs(agent["return_bps"]) > 100 for agent in found["agents"]) >= 3


def test_a_paid_model_is_asked_just_what_the_battle_asked_it(both, config):
    def answer(asked):
        if "review your own results" in asked.system:
            return {"trade_amount": 1 + asked.number % 3, "reasoning": "Hm.", "taunt": f"Taunt {asked.number}"}
        return decision(("mETH", "fBTC", "DOGE")[len(asked.user) % 3])

    with model_server(answer) as server:
        brain = server.brain_toml(input_usd_per_million=3, output_usd_per_million=15)
        # With no --yes, one question that the battle had not stored would end the backtest.
        found = both(
            "--config", config(f'[[agents]]\nname = "MAX"\nbrain = {brain}\n[[agents]]\nname = "ZERO"'), "--rounds", 14
        )

    assert any("Troll box" in asked.user for asked in server.requests)
    assert next(agent for agent in found["agents"] if agent["name"] == "MAX")["inference_usd"] > 0
