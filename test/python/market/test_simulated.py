import subprocess
import sys

import numpy as np
import pytest

from agent.brain.base import Profile, Situation
from agent.brain.rules import HOME, RuleBrain
from agent.ledger.timing import seal_lead
from agent.ledger.vault import Rails, Vault
from agent.market.simulated import CHUNK_ROUNDS, simulated_market
from agent.settings.market import MarketSettings
from agent.units import BPS, DAY, HOUR, MAX_PRICE, MINUTE, WAD, YEAR

PLANTED, PLAIN = MarketSettings(), MarketSettings(planted_trends=False)


def returns(market, rounds):
    prices = np.array([list(market.mark(b).prices.values()) for b in range(rounds + 1)], dtype=float)
    return prices[1:] / prices[:-1] - 1


def test_prices_depend_on_the_seed_and_not_on_the_order_of_calls():
    forward, backward = (simulated_market(PLANTED, 4 * HOUR, 7) for _ in range(2))
    rounds = [1, CHUNK_ROUNDS - 1, CHUNK_ROUNDS, 5_000]
    seen = [(forward.snapshot(r), forward.mark(r)) for r in rounds]
    assert [(backward.snapshot(r), backward.mark(r)) for r in reversed(rounds)] == seen[::-1]
    other = simulated_market(PLANTED, 4 * HOUR, -7)
    assert other.mark(1) != forward.mark(1) and other.fingerprint != forward.fingerprint == backward.fingerprint


def test_a_coin_does_not_change_with_the_other_assets():
    alone = simulated_market(MarketSettings(assets=[{"symbol": "X", "follows": "MNT"}]), HOUR, 1)
    assert alone.mark(50).prices["X"] == simulated_market(PLANTED, HOUR, 1).mark(50).prices["MNT"]


@pytest.mark.parametrize("round_seconds", [MINUTE, 61, 4 * HOUR, 7 * DAY])
def test_contexts_end_before_sealing_and_hold_the_last_mark_across_chunks(round_seconds):
    market = simulated_market(PLANTED, round_seconds, 1)
    assert market.grid.genesis % DAY == 0
    for round_ in (1, CHUNK_ROUNDS, CHUNK_ROUNDS + 1):
        for symbol, view in market.snapshot(round_).items():
            assert len(view.closes) == 24 and 4 * view.bar_seconds <= round_seconds
            assert view.known_at < market.grid.boundary(round_) - seal_lead(round_seconds)
            assert view.closes[-4] * 1e12 == pytest.approx(market.mark(round_ - 1).prices[symbol], rel=1e-7)
    assert abs(returns(market, 2 * CHUNK_ROUNDS)[CHUNK_ROUNDS - 1 : CHUNK_ROUNDS + 1]).max() < 0.5


def test_prices_fit_in_a_mark_for_centuries():
    market = simulated_market(PLANTED, 7 * DAY, 3)
    assert all(0 < price < MAX_PRICE for b in range(0, 30_000, 100) for price in market.mark(b).prices.values())


@pytest.mark.parametrize("round_seconds", [MINUTE, 4 * HOUR])
def test_without_trends_it_is_a_correlated_random_walk(round_seconds):
    eth, btc = returns(simulated_market(PLAIN, round_seconds, 2), 10_000).T[:2]
    assert btc.std() * (YEAR / round_seconds) ** 0.5 == pytest.approx(0.5, rel=0.05)
    assert 0.75 < np.corrcoef(eth, btc)[0, 1] < 0.87
    assert abs(btc.mean()) < 3 * btc.std() / 100
    assert abs(np.corrcoef(btc[1:], btc[:-1])[0, 1]) < 0.03


@pytest.mark.parametrize("strategy", ["momentum", "breakout"])
def test_the_demo_trends_both_ways_and_lets_trend_rules_earn_evidence(strategy):
    market, brain, legs = simulated_market(PLANTED, 4 * HOUR, 1), RuleBrain(strategy), ()
    profile = Profile("a", "", strategy, HOME[strategy], market.mode, 4 * HOUR, 10, BPS, BPS)
    vault = Vault(market.grid, 10, Rails())
    for round_ in range(1, 122):
        legs = brain.decide(Situation(profile, round_, market.snapshot(round_), legs, 4, 0, 1)).legs
        vault.cross(round_, market.mark(round_).prices, legs)
    assert vault.evidence.strength(121) > 1.8 * WAD
    stretches = returns(market, 120)[:, 0].reshape(-1, 20).sum(axis=1)
    assert stretches.min() < -0.1 and stretches.max() > 0.1


def test_it_needs_no_table_library():
    code = "import sys, agent.market.simulated; sys.exit(bool({'pandas', 'pyarrow'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
