"""The index rule finds one skilled agent among losers, which plain rules do not."""

from statistics import mean

import pytest
from support.allocation import ONE_AMONG_LOSERS, by_average_score, equally, play_year


def test_nine_losers_hold_under_a_tenth_of_the_index_in_the_second_half_of_a_year():
    years = [play_year(ONE_AMONG_LOSERS, seed) for seed in range(10)]

    assert mean(year.with_losers for year in years) < 0.1
    assert mean(year.with_others for year in years) > 0.15


@pytest.mark.parametrize("rule", [by_average_score, equally])
def test_a_plain_rule_leaves_the_losers_most_of_it(rule):
    assert play_year(ONE_AMONG_LOSERS, 0, rule).with_losers > 0.8
