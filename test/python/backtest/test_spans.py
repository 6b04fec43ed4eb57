"""Playing a span at one go gives what playing its rounds one at a time does."""

import sys
import threading
from unittest.mock import patch

import pytest
from support.prices import write_market

from agent.backtest.game import Game
from agent.backtest.result import conclude
from agent.backtest.setup import set_up
from agent.battle.contestant import field_contestants
from agent.battle.plan import Flags
from agent.brain.rules import HOME
from agent.ledger.index import Index, judge
from agent.market import history
from agent.market.history import Tape
from agent.units import WAD

VARIANTS = {
    "plain": "",
    "railed": "max_daily_loss_bps = 50\nmax_leg_bps = 6000",
    "patient": "params = { cooldown_hours = 9, interval_ms = 20000000, trade_amount = 4 }",
    "away": 'home = "MNT"',
}
SOLO_AGENTS = "".join(
    f'[[agents]]\nname = "{strategy} {variant}"\nstrategy = "{strategy}"\n{settings}\n'
    for strategy in HOME
    for variant, settings in VARIANTS.items()
)
ONE_AGENT = '[[agents]]\nname = "Alone"\n'
RIVALS = '[[agents]]\nname = "MAX"\n[[agents]]\nname = "ZERO"\n'


def play(flags, rounds):
    setup = set_up(flags, rounds)
    game = setup.fresh_game(None)
    steps = list(game.play())
    assert steps == sorted(set(steps)) and steps[-1] == setup.rounds
    return conclude(setup.plan, game), len(steps)


def both_ways(flags, rounds=None):
    """The result, and how many steps it took with spans."""
    found, steps = play(flags, rounds)
    with patch.object(Tape, "span", return_value=None), patch.object(Index, "is_on_target", return_value=False):
        expected, single_steps = play(flags, rounds)
    assert single_steps == expected.rounds
    assert (found.standings, found.index_row, found.notes) == (expected.standings, expected.index_row, expected.notes)
    assert found.samples == expected.samples
    assert {name: list(curve) for name, curve in found.curves.items()} == {
        name: list(curve) for name, curve in expected.curves.items()
    }
    return found, steps


@pytest.mark.parametrize("roster", [SOLO_AGENTS, ONE_AGENT + RIVALS], ids=["solo", "mixed"])
def test_they_agree_on_a_trending_market_that_keeps_the_index_busy(config, roster):
    result, _ = both_ways(Flags(config(roster)), 1_100)

    assert result.index_row["share_price"] > 2 * WAD


@pytest.mark.parametrize("round_", ["1h", "2d"])
def test_they_agree_across_gaps_and_an_index_that_comes_and_goes(config, tmp_path, round_):
    write_market(tmp_path / "prices", 3_000, missing={100, *range(700, 760), 762, 764, 2_400, 2_998})
    flags = Flags(config(f'round = "{round_}"\narena.min_epochs = 5\n{SOLO_AGENTS}'), prices=[tmp_path / "prices"])

    with patch.object(history, "LONGEST_SPAN", 300):
        result, steps = both_ways(flags)

    assert steps < result.rounds / 4
    assert any("skipped" in note for note in result.notes)
    assert {bool(sample.held) for sample in result.samples} == {False, True}


def test_they_agree_when_the_index_is_mostly_idle(config, tmp_path):
    write_market(tmp_path / "prices", 6_000)

    result, steps = both_ways(
        Flags(config(f'round = "1h"\narena.fee_bps = 0\n{ONE_AGENT}'), prices=[tmp_path / "prices"])
    )

    assert steps == 4
    assert 0 < sum(bool(sample.held) for sample in result.samples) < len(result.samples) / 2


def test_keeping_the_indexs_money_beside_a_solo_vault_changes_only_rounding(config):
    flags = Flags(config(SOLO_AGENTS))
    solo, _ = play(flags, 400)
    setup = set_up(flags, 400)
    settings = setup.plan.settings
    game = Game(field_contestants(settings.agents, setup.table, None), setup.market, settings, 400, judge)
    assert len(list(game.play())) == 400
    together = conclude(setup.plan, game)

    assert max(each.balance_usd - each.pnl_usd for each in together.standings) > 20_000 * WAD
    assert solo.index_row["total_usd"] == pytest.approx(together.index_row["total_usd"], rel=1e-12)
    expected = {each.name: each for each in together.standings}
    for found in solo.standings:
        for figure in ("return_bps", "balance_usd", "pnl_usd"):
            assert getattr(found, figure) == pytest.approx(getattr(expected[found.name], figure), rel=1e-9)


def test_they_agree_on_real_prices(config, shared):
    both_ways(Flags(config(SOLO_AGENTS), prices=[shared / "data" / "crash-weeks"]))


@pytest.mark.parametrize(("quick_seconds", "direct"), [(1e9, True), (0, False)])
def test_a_users_class_is_called_directly_once_it_has_proved_quick(
    backtest, config, monkeypatch, quick_seconds, direct
):
    threads = []

    class Mine:
        def decide(self, situation):
            threads.append(threading.current_thread())
            return {"legs": [], "conviction": 0, "rationale": ""}

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("builtins.Mine", Mine, raising=False)
    monkeypatch.setattr("agent.brain.custom._QUICK_SECONDS", quick_seconds)
    backtest(
        "--rounds", 3, "--config", config(ONE_AGENT + 'brain = { provider = "python", import_path = "builtins:Mine" }')
    )

    assert [thread is threading.current_thread() for thread in threads] == [False, direct, direct]
