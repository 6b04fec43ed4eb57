from math import expm1

import numpy as np
import pytest
from support import fields
from support.fields import ROUND_SECONDS, ROUNDS_A_YEAR, tally_of

from agent.stats import Label, verdict


def judge(returns, size_bps=10_000, trials=1):
    return verdict(tally_of(returns, size_bps), ROUND_SECONDS, trials)


@pytest.mark.parametrize("luck", ["normal", "wild swings", "fat tails", "rare crashes", "sparse trading"])
def test_at_most_six_percent_of_fields_without_skill_name_a_skilled_agent(luck):
    assert fields.share_of_fields_fooled(luck, rounds=500, seed=1) <= 0.06


def test_looking_every_day_does_not_turn_luck_into_skill():
    assert fields.share_of_fields_fooled("wild swings", 600, seed=2, looks=100, fields=50) <= 0.06


def test_a_crash_that_came_less_often_than_it_should_is_not_skill():
    assert judge([0.002] * 400 + [-0.198] + [0.002] * 500, trials=20).label is Label.NO_EVIDENCE


def test_a_planted_agent_is_found():
    assert fields.share_found(yearly_sharpe=3, rounds=4 * ROUNDS_A_YEAR, seed=3, fields=100) >= 0.85


def test_the_interval_holds_the_true_return():
    rng = np.random.default_rng(4)
    truth = expm1(1_000 * 0.0005)
    verdicts = [judge(np.expm1(rng.normal(0.0005, 0.02, 1_000))) for _ in range(300)]
    assert sum(each.low < truth < each.high for each in verdicts) >= 0.95 * 300


def test_more_trials_ask_for_more_evidence():
    returns = [0.021, -0.018] * 1_500
    alone, crowded = judge(returns), judge(returns, trials=10_000)
    assert (alone.label, crowded.label) == (Label.SKILLED, Label.NO_EVIDENCE)
    assert crowded.low < alone.low < alone.high < crowded.high
    assert "10,000 agents and versions" in crowded.sentence


@pytest.mark.parametrize(
    ("returns", "size_bps"),
    [
        pytest.param([0.05 / ROUNDS_A_YEAR] * 20 * ROUNDS_A_YEAR, 10_000, id="twenty years of a yield line"),
        pytest.param([1e-6] * 5 * ROUNDS_A_YEAR, 1, id="dust that always gains"),
        pytest.param([0.001, -0.001] * 500 + [50.0], 10_000, id="one windfall"),
        pytest.param([0.001] * 550, 10_000, id="a steady gain that three crashes would undo"),
    ],
)
def test_what_only_looks_like_skill_is_not_called_skill(returns, size_bps):
    assert judge(returns, size_bps).label is Label.NO_EVIDENCE


@pytest.mark.parametrize("returns", [[], [0.05] * 29, [0.0] * 5_000 + [0.3] * 10])
def test_few_positions_are_too_early_and_get_no_interval(returns):
    found = judge(returns)
    assert (found.label, found.low, found.high) == (Label.TOO_EARLY, None, None)


def test_an_open_question_is_too_early_for_ninety_days():
    assert judge([0.01, -0.01] * 269).label is Label.TOO_EARLY
    assert judge([0.01, -0.01] * 270).label is Label.NO_EVIDENCE


def test_a_steady_loser_is_called_losing():
    found = judge([0.005, -0.011] * 200, trials=20)
    assert found.label is Label.LOSING
    assert found.low < -0.70 < found.high < 0


def test_the_wildest_record_gets_a_short_sentence():
    found = judge([1e15, -1.0] * 500)
    assert found.low == -1
    assert len(found.sentence) < 200
