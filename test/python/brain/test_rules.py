from functools import cache
from itertools import combinations, pairwise
from math import sqrt

import pytest
from support.situations import ASSETS, YIELD_LINE, situation, view, walk

from agent.brain.rules import HOME, RuleBrain
from agent.decision import Leg, Status
from agent.risk import Limits, check
from agent.units import DAY, HOUR, MINUTE

each_strategy = pytest.mark.parametrize("strategy", HOME)
CHOP = [100 + 0.3 * (-1) ** bar for bar in range(18)]
SHAPES = {
    "flat": [100.0] * 24,
    "rally": [100 + 0.25 * bar + 0.2 * (-1) ** (bar + 1) for bar in range(24)],
    "rally, then a pause": [100 + min(bar, 20) + 0.5 * (-1) ** bar for bar in range(24)],
    "dip": [*CHOP, 99.5, 99, 98.5, 98, 97.5, 97],
    "long slide": [100 - 0.3 * min(bar, 21) - 0.1 * max(bar - 21, 0) + 0.3 * (-1) ** bar for bar in range(24)],
}
BUYERS = {
    "flat": set(),
    "rally": {"momentum", "breakout", "steady"},
    "rally, then a pause": {"momentum"},
    "dip": {"volatility", "mean-reversion"},
    "long slide": {"mean-reversion"},
}


@cache
def history(bar_seconds, seed=0):
    """A random walk with 2% volatility a day, seen every fourth bar."""
    closes = walk(seed, 1_624, 0.02 * sqrt(bar_seconds / DAY))
    return [view(closes[end - 24 : end], bar_seconds) for end in range(24, len(closes), 4)]


def play(strategy, markets, home="mETH"):
    brain, positions = RuleBrain(strategy), [()]
    for market in markets:
        proposal = brain.decide(situation(market=market, position=positions[-1], home=home))
        verdict = check(proposal, Limits(ASSETS))
        assert verdict == (proposal.legs, Status.DECIDED, ())
        positions.append(verdict.legs)
    return positions


@pytest.mark.parametrize("shape", SHAPES)
def test_each_strategy_buys_its_own_kind_of_market(shape):
    seen = situation(market={"mETH": view(SHAPES[shape])})
    assert {strategy for strategy in HOME if RuleBrain(strategy).decide(seen).legs} == BUYERS[shape]


def test_a_rationale_quotes_its_numbers():
    proposal = RuleBrain("momentum").decide(situation(market={"mETH": view(range(100, 124))}))
    assert proposal.rationale == "mETH trend +23.00%, lately +5.13%: joining the trend."


def test_steady_holds_the_yield_line_and_says_that_it_is_modelled():
    proposal = RuleBrain("steady").decide(situation(home="USDY"))
    assert proposal.legs == (Leg("USDY", 10_000),)
    assert "modelled" in proposal.rationale


@each_strategy
@pytest.mark.parametrize("bar_seconds", [MINUTE, HOUR, DAY])
def test_it_trades_now_and_then_on_any_bar_and_never_trims(strategy, bar_seconds):
    sizes = [sum(dict(legs).values()) for legs in play(strategy, [{"mETH": seen} for seen in history(bar_seconds)])]
    changes = [(before, after) for before, after in pairwise(sizes) if before != after]
    assert 0.1 < sum(map(bool, sizes)) / len(sizes) < 0.7
    assert 0.03 < len(changes) / len(sizes) < 0.35
    assert all(after == 0 or after >= before + 1_500 for before, after in changes)


def test_no_two_strategies_are_the_same():
    markets = [{"mETH": seen} for seen in history(HOUR)]
    for one, other in combinations([play(strategy, markets) for strategy in HOME], 2):
        assert sum(bool(a) != bool(b) for a, b in zip(one, other, strict=True)) > 20


def test_a_held_asset_is_kept_on_a_signal_too_weak_to_enter():
    market = {"mETH": view(SHAPES["flat"])}
    held = (Leg("mETH", 7_000),)
    assert RuleBrain("momentum").decide(situation(market=market, position=held)).legs == held


def test_a_move_smaller_than_the_fee_is_no_signal():
    market = {"mETH": view(100 + bar / 1_000 for bar in range(24))}
    assert not RuleBrain("momentum").decide(situation(market=market)).legs
    assert RuleBrain("momentum").decide(situation(market=market, fee_bps=0)).legs


@pytest.mark.parametrize("home", [None, "LEFT_OUT"])
def test_with_no_home_it_asks_for_the_four_strongest_traded_assets(home):
    market = {f"A{n}": view(walk(1, drift=0.002 * n)) for n in range(1, 7)} | {"USDY": YIELD_LINE}
    legs = RuleBrain("momentum").decide(situation(market=market, home=home)).legs
    assert legs == (("A6", 4_000), ("A5", 3_000), ("A4", 2_000), ("A3", 1_000))


def test_a_slightly_stronger_asset_does_not_pass_a_held_one():
    market = {"mETH": view(walk(1, drift=0.0030)), "fBTC": view(walk(1, drift=0.0031))}
    seen = situation(market=market, home=None)
    assert RuleBrain("momentum").decide(seen).legs[0].asset == "fBTC"
    assert RuleBrain("momentum").decide(seen._replace(position=(Leg("mETH", 600),))).legs[0].asset == "mETH"


@each_strategy
def test_ranked_legs_are_largest_first_and_need_no_adjustment(strategy):
    views = zip(*(history(HOUR, seed) for seed in range(3)), strict=True)
    positions = play(strategy, [dict(zip(ASSETS[:3], three, strict=True), USDY=YIELD_LINE) for three in views], None)
    assert any(len(legs) > 1 for legs in positions)
    assert all(a.size_bps > b.size_bps for legs in positions for a, b in pairwise(legs))
    assert not any("USDY" in dict(legs) for legs in positions)
    assert play(strategy, [{"USDY": YIELD_LINE}], None) == [(), ()]
