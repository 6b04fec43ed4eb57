import json
import subprocess
import sys
from math import sqrt

import empyrical
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.fields import LUCK, ROUND_SECONDS, ROUNDS_A_YEAR, tally_of

from agent import stats
from agent.stats import Tally, measures, net_return, sort_key
from agent.units import DAY, MINUTE, WAD, YEAR


@pytest.mark.parametrize("luck", LUCK)
@pytest.mark.parametrize("round_seconds", [MINUTE, DAY])
def test_measures_agree_with_empyrical(luck, round_seconds):
    returns = LUCK[luck](np.random.default_rng(1), 3_000)
    tally = tally_of(returns)
    ours, periods = measures(tally, round_seconds), YEAR // round_seconds
    assert ours.sharpe == pytest.approx(empyrical.sharpe_ratio(returns, annualization=periods), rel=1e-9, abs=1e-9)
    assert ours.sortino == pytest.approx(empyrical.sortino_ratio(returns, annualization=periods), rel=1e-9, abs=1e-9)
    assert ours.max_drawdown == pytest.approx(-empyrical.max_drawdown(returns), rel=1e-9)
    assert tally.total_return == pytest.approx(empyrical.cum_returns_final(returns), rel=1e-9)


def test_a_loss_in_the_first_round_is_a_drawdown():
    tally = tally_of([70 / 100 - 1, 77 / 70 - 1])
    assert (tally.max_drawdown, tally.drawdown, tally.total_return) == pytest.approx((0.30, 0.23, -0.23))


def test_equal_losses_have_a_sortino_of_minus_one_a_period_and_no_sharpe():
    found = measures(tally_of([-0.01] * 5), ROUND_SECONDS)
    assert found.sortino == pytest.approx(-sqrt(ROUNDS_A_YEAR))
    assert found.sharpe is None


@pytest.mark.parametrize("returns", [[], [-0.01], [0.0] * 50, [2e-5, 2e-5 + 1e-12] * 50])
def test_ratios_without_risk_are_not_defined(returns):
    found = measures(tally_of(returns), ROUND_SECONDS)
    assert (found.sharpe, found.sortino) == (None, None)
    assert stats.ratio(found.sharpe) == "not defined"


def test_not_defined_never_ranks_first():
    assert sorted([None, -50.0, 0.0, 2.0], key=sort_key) == [2.0, 0.0, -50.0, None]


def test_a_total_loss_stays_finite():
    tally = tally_of([0.1, -1.0, 0.0])
    assert (tally.total_return, tally.max_drawdown) == (-1.0, 1.0)
    assert Tally.from_json(json.loads(json.dumps(tally.to_json(), allow_nan=False))) == tally


@pytest.mark.parametrize(
    ("returns", "streak"), [([], 0), ([-0.1, 0.1, 0.1], 2), ([0.1, -0.1, -0.1, -0.1], -3), ([0.1, 0.1, 0.0], 0)]
)
def test_streak_counts_wins_or_losses_in_a_row(returns, streak):
    assert tally_of(returns).streak == streak


def test_turnover_and_time_invested_are_averages_over_all_rounds():
    found = measures(Tally().extended([0.01, 0.01, 0, 0], [5_000, 0, 5_000, 0], [5_000, 5_000, 0, 0]), DAY)
    assert (found.turnover, found.time_invested, found.exposure) == (0.25, 0.5, 0.25)


@given(st.lists(st.tuples(st.floats(-1, 10), st.integers(0, 20_000), st.integers(0, 10_000)), min_size=1))
def test_one_round_at_a_time_through_json_equals_all_at_once(rounds):
    stepped = Tally()
    for value, turnover_bps, invested_bps in rounds:
        saved = json.dumps(stepped.extended([value], [turnover_bps], [invested_bps]).to_json())
        stepped = Tally.from_json(json.loads(saved))
    assert stepped == Tally().extended(*zip(*rounds, strict=True))


def test_numpy_arrays_give_a_tally_that_can_be_stored():
    tally = Tally().extended(np.array([0.5], dtype=np.float32), np.array([7]), np.array([9]))
    assert Tally.from_json(json.loads(json.dumps(tally.to_json()))) == Tally().extended([0.5], [7], [9])


def test_histories_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="each round"):
        Tally().extended([0.1, 0.2], [0], [0, 0])


def test_net_return_takes_inference_off_the_share_price_return():
    assert net_return(2 * WAD, 22 * WAD // 10, 5 * WAD, 1_000 * WAD) == pytest.approx(0.095)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (stats.signed_percent(0.0123), "+1.23%"),
        (stats.signed_percent(-1e-9), "0.00%"),
        (stats.signed_percent(1e300), "+1.0e+302%"),
        (stats.percent(0.3), "30.0%"),
        (stats.signed_bps(-1234.4), "-1,234 bps"),
        (stats.signed_bps(None), "not defined"),
        (stats.ratio(-1.256), "-1.26"),
        (stats.dollars(12_345 * WAD // 10), "$1,234.50"),
        (stats.signed_dollars(-25 * WAD // 2), "-$12.50"),
        (stats.signed_dollars(1), "$0.00"),
    ],
)
def test_figures_are_written_one_way(text, expected):
    assert text == expected


def test_importing_loads_nothing_slow():
    code = "import sys, agent.stats; print(*{'numpy', 'pandas', 'scipy', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
