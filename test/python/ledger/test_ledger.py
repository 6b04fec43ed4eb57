"""The ledger against figures worked out by hand."""

import math

import pytest

from agent.decision import Leg
from agent.ledger import Boundary, Evidence, Outcome, Rails, Vault
from agent.ledger.evidence import floor_squared
from agent.ledger.index import MAX_WEIGHT, Gates, Standing, judge, shortlist
from agent.ledger.vault import STAKE_USD, return_between, score_of
from agent.units import DAY, HOUR, WAD, Grid

ALL_IN = (Leg("A", 10_000),)


def vault(fee_bps=0, rails=None, round_seconds=4 * HOUR):
    return Vault(Grid(100 * DAY, round_seconds), fee_bps, rails or Rails())


def price(dollars):
    return {"A": int(dollars * 10**12), "B": 10**12}


def test_a_deposit_is_not_profit():
    book = vault()
    book.cross(1, price(100), ALL_IN, 1_000 * WAD - STAKE_USD)
    book.cross(2, price(90), ALL_IN, 9_000 * WAD)
    assert return_between(WAD, book.cross(3, price(90), ALL_IN).share_price) == -WAD // 10
    assert book.managed_usd == 9_900 * WAD


def test_the_fee_falls_on_the_change_of_weights_alone():
    book = vault(fee_bps=10)
    assert book.cross(1, price(1), ALL_IN, 990 * WAD).fee_usd == WAD
    assert book.cross(2, price(1), ALL_IN, 9_001 * WAD).fee_usd == 0
    assert book.cross(3, price(1), (Leg("A", 7_500), Leg("B", 2_500))).fee_usd == 5 * WAD


def test_a_skip_voids_the_decision_and_erases_no_loss():
    book = vault()
    book.cross(1, price(100), ALL_IN)
    skipped = book.cross(2, price(60), (), state=Boundary.SKIPPED)
    assert (skipped.outcome, skipped.closed, skipped.legs) == (Outcome.VOID, None, ALL_IN)
    closed = book.cross(3, price(60), ()).closed
    assert (closed.round, closed.score) == (1, 10)


def test_the_loss_rail_holds_for_the_rest_of_the_day():
    book = vault(rails=Rails(10_000, 1_000))
    book.cross(1, price(100), ALL_IN)
    outcomes = [book.cross(boundary, price(89), ALL_IN).outcome for boundary in range(2, 8)]
    assert outcomes == [Outcome.RAILED] * 4 + [Outcome.TRADED] * 2


@pytest.mark.parametrize(("percent", "score"), [(-0.99, 50), (0.99, 50), (-1, 49), (7.5, 57), (-80, 0), (300, 100)])
def test_a_score_is_fifty_plus_whole_percents(percent, score):
    assert score_of(round(percent * 100) * WAD // 10_000) == score


def record(returns, **totals):
    evidence = Evidence(floor_squared(4 * HOUR), through=1)
    for boundary, fraction in enumerate(returns, 2):
        evidence.add(boundary, int(fraction * WAD))
    evidence.decided, evidence.score_sum, evidence.last_position_round = len(returns), 50 * len(returns), len(returns)
    for name, value in totals.items():
        setattr(evidence, name, value)
    return evidence


def test_the_weight_follows_the_formula_and_idle_rounds_count_as_zero():
    returns = [0.01, -0.004, 0.001, -0.003] * 30
    decay, s, q = 0.5 ** (1 / 1_080), 0.0, 0.0
    for x in [*returns, *[0.0] * 100]:
        s, q = decay * s + x, decay * decay * q + max(x * x, 0.0025**2)
    weight, standing = judge(record(returns), 221, Gates(), WAD)
    assert standing is Standing.QUALIFIED
    assert weight / WAD == pytest.approx(0.3 * (s / math.sqrt(q) - 1), rel=1e-9)


@pytest.mark.parametrize(
    ("evidence", "round_", "expected"),
    [
        (record([0.01] * 30), 31, (MAX_WEIGHT, Standing.QUALIFIED)),
        (record([0.01] * 29), 30, (0, Standing.TOO_FEW_ROUNDS)),
        (record([0.01] * 30, score_sum=49 * 30 - 1), 31, (0, Standing.LOW_SCORE)),
        (record([0.01] * 30), 211, (0, Standing.INACTIVE)),
        (record([-0.0099] * 100), 101, (0, Standing.WEAK_EVIDENCE)),
        (record([0.2, -0.17] * 200), 401, (0, Standing.TOO_WILD)),
        (record([0.00002] * 2_000), 2_001, (0, Standing.WEAK_EVIDENCE)),
    ],
)
def test_each_gate_gives_its_reason(evidence, round_, expected):
    assert judge(evidence, round_, Gates(), WAD) == expected


def test_a_ruined_vault_has_no_weight():
    assert judge(record([0.01] * 30), 31, Gates(), 10**9 - 1) == (0, Standing.RUINED)


def test_the_shortlist_keeps_holdings_and_fills_the_room_with_the_strongest():
    weights = {f"v{n}": n * WAD // 100 for n in range(30)}
    held = [f"v{n}" for n in range(14)]
    assert shortlist(weights, held, weights) == [*held, "v29", "v28"]
