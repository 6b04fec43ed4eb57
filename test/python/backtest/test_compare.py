"""`--compare` tells a better version from a luckier one."""

import numpy as np
import pytest

from agent.backtest.compare import Finding, weigh
from agent.cli import main
from agent.units import HOUR

MOMENTUM, REVERSION = (f'[[agents]]\nname = "Mine"\nstrategy = "{name}"\n' for name in ("momentum", "mean-reversion"))
RIVAL = '[[agents]]\nname = "Rival"\nstrategy = "breakout"\n'


@pytest.fixture
def versions(config):
    return lambda a, b: ("--compare", config(a, "a.toml"), config(b, "b.toml"))


def findings(found):
    return {(each["a"], each["b"]): each["finding"] for each in found["differences"]}


def test_following_planted_trends_beats_fighting_them(backtest, versions):
    found = backtest(*versions(REVERSION + RIVAL, MOMENTUM + RIVAL), "--rounds", 600)

    assert findings(found) == {("Mine", "Mine"): "B is better", ("Rival", "Rival"): "no difference"}
    mine = found["differences"][0]
    assert 0 < mine["low"] < mine["lead"] < mine["high"]
    assert 1 + mine["lead"] == pytest.approx((10_000 + mine["b_return_bps"]) / (10_000 + mine["a_return_bps"]))


def test_each_side_is_the_backtest_that_it_would_be_alone(backtest, versions, config):
    found = backtest(*versions(MOMENTUM, REVERSION), "--rounds", 600)

    assert found["b"] == backtest("--config", config(REVERSION), "--rounds", 600)
    assert [agent["side"] for agent in found["agents"]] == ["a", "b"]
    assert findings(found) == {("Mine", "Mine"): "A is better"}


def test_on_a_random_walk_the_difference_could_be_luck(versions, capsys):
    walk = "market.planted_trends = false\n"

    assert main(["backtest", *map(str, versions(walk + MOMENTUM, walk + REVERSION)), "--rounds", "600"]) == 0

    assert "luck could explain the difference" in capsys.readouterr().out


def test_a_few_rounds_are_too_few_and_a_renamed_agent_is_still_matched(backtest, versions):
    assert findings(backtest(*versions(MOMENTUM, RIVAL), "--rounds", 25)) == {("Mine", "Rival"): "too early to say"}


@pytest.mark.parametrize("change", ['round = "1h"\n', "seed = 2\n", 'duration = "1d"\n'])
def test_versions_on_different_prices_are_refused(refusal, versions, change):
    assert "do not play the same prices" in refusal(*versions(MOMENTUM, change + MOMENTUM))


def test_rosters_with_nobody_to_match_are_refused(refusal, versions):
    assert "no agent in common" in refusal(*versions(MOMENTUM, ""))


def test_equal_versions_are_told_apart_less_than_one_time_in_twenty():
    rng = np.random.default_rng(1)

    found = [weigh(rng.standard_t(3, 500) * 0.006, 4 * HOUR, 1)[-1] for _ in range(300)]

    assert found.count(Finding.LUCK) >= 285
