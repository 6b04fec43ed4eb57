import pytest
from support.fields import ROUND_SECONDS, tally_of

from agent.stats import BUY_AND_HOLD, CASH, Label, board
from agent.units import WAD

CAPITAL_USD = 1_000 * WAD


def row(name, returns, kind="agent", **changes):
    tally = tally_of(returns)
    share_price = round((1 + tally.total_return) * 10**9) * 10**9
    return {
        "name": name,
        "kind": kind,
        "rounds": len(returns),
        "model_rounds": 0,
        "scored_rounds": 0,
        "score_sum": 0,
        "opening_price": WAD,
        "share_price": share_price,
        "shares": CAPITAL_USD,
        "pnl_usd": 1_000 * (share_price - WAD),
        "inference_usd": 0,
        "versions": 1,
        "tally": tally.to_json(),
        **changes,
    }


def standings(*rows):
    return {each.name: each for each in board(rows, ROUND_SECONDS, CAPITAL_USD)}


def test_agents_are_ranked_net_of_inference():
    found = standings(row("Costly", [0.02], inference_usd=15 * WAD), row("Cheap", [0.01]))
    assert [(name, each.rank) for name, each in found.items()] == [("Cheap", 1), ("Costly", 2)]
    assert (found["Costly"].return_bps, found["Costly"].net_return_bps) == pytest.approx((200, 50))
    assert (found["Costly"].balance_usd, found["Costly"].pnl_usd) == (1_020 * WAD, 20 * WAD)


def test_ties_share_a_rank_and_only_agents_have_one():
    found = standings(
        row(CASH, [0.0], "baseline"), row("Twin", [0.1], "twin"), row("Z", [0.0]), row("Y", [0.0]), row("X", [-0.1])
    )
    ranks = [(name, each.rank) for name, each in found.items()]
    assert ranks == [("Twin", None), ("Y", 1), ("Z", 1), (CASH, None), ("X", 3)]


def test_a_deposit_is_not_profit():
    found = standings(row("A", [-0.1], shares=11_000 * WAD))["A"]
    assert (found.return_bps, found.balance_usd) == (pytest.approx(-1_000), 9_900 * WAD)


def test_excess_is_given_only_over_the_same_rounds():
    found = standings(
        row("A", [0.01, 0.0]),
        row("Late", [0.01]),
        row(CASH, [0.0, 0.0], "baseline"),
        row(BUY_AND_HOLD, [0.03, 0.0], "baseline"),
    )
    assert found["A"].excess_bps == pytest.approx({CASH: 100, BUY_AND_HOLD: -200})
    assert found["Late"].excess_bps == {CASH: None, BUY_AND_HOLD: None}


def test_a_battle_that_has_just_begun_has_a_board():
    found = standings(row("A", [], tally={}))["A"]
    assert (found.return_bps, found.average_score, found.verdict.label) == (0, None, Label.TOO_EARLY)
    assert standings() == {}


def test_score_is_averaged_over_scored_rounds():
    found = standings(row("A", [0.0] * 20, scored_rounds=2, score_sum=101, model_rounds=1))["A"]
    assert (found.average_score, found.model_rounds, found.rounds) == (50.5, 1, 20)


def test_every_version_of_every_agent_and_twin_counts_as_a_trial():
    returns = [0.01, -0.01] * 50
    found = standings(row("A", returns, versions=5), row("T", returns, "twin"), row(CASH, returns, "baseline"))
    assert "6 agents and versions" in found["A"].verdict.sentence


def test_riding_a_rising_market_is_not_skill():
    market = [0.015, -0.008] * 500
    found = standings(
        row(BUY_AND_HOLD, market, "baseline"),
        row("Rider", [value - 1e-4 for value in market]),
        row("Timer", [0.015, -0.002] * 500),
    )
    labels = {name: each.verdict.label for name, each in found.items()}
    assert labels == {"Timer": Label.SKILLED, BUY_AND_HOLD: Label.BASELINE, "Rider": Label.NO_EVIDENCE}
    assert "rising market" in found["Rider"].verdict.sentence
