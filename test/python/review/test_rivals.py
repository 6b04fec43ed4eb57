"""The presets, the schedule and the rule-based reviewer."""

import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError
from support.duel import Player, ScriptedModel, Walk, advice, duel, rival

from agent.errors import MettleError
from agent.market.simulated import simulated_market
from agent.risk import Tactics
from agent.settings.agent import AgentSettings
from agent.settings.market import MarketSettings
from agent.settings.presets import PRESETS
from agent.settings.review import ParamSettings, ReviewSettings
from agent.units import DAY, HOUR, MINUTE


def test_the_duel_is_as_published():
    zero, max_ = PRESETS["duel"].roster(MINUTE)
    assert (zero.params.as_params(), max_.params.as_params()) == ((0.5, 4, 1, 300_000), (2, 0.5, 4, 180_000))
    for agent in (zero, max_):
        assert list(agent.review.bounds.given().values()) == [(0.5, 5), (0.5, 8), (1, 4), (180_000, 600_000)]
        assert (agent.max_leg_bps, agent.max_daily_loss_bps, agent.home) == (1_500, 1_000, "any")


@pytest.mark.parametrize("round_seconds", [MINUTE, 7 * MINUTE, 100, 4 * HOUR, 2 * DAY])
def test_the_arena_counts_in_rounds_of_any_length(round_seconds):
    roster = PRESETS["arena"].roster(round_seconds)
    assert [AgentSettings.model_validate(agent.model_dump(exclude_unset=True)) for agent in roster] == roster
    assert [agent.name for agent in roster if agent.review] == ["ZERO", "MAX"]
    zero = Tactics(roster[5].params.as_params(), (), 1, round_seconds, decided_round=10, left_in_round={"MNT": 10})
    assert (zero.due(12), zero.due(13), zero.cooling(17), zero.cooling(18)) == (False, True, {"MNT"}, set())


def test_the_example_gives_both_rivals_a_model():
    example = tomllib.loads((Path(__file__).parents[3] / "examples/duel-claude.toml").read_text())
    agents = [AgentSettings.model_validate(table) for table in example["agents"]]
    assert [agent.name for agent in agents if agent.brain.uses_model] == ["ZERO", "MAX"]


def test_bad_bounds_and_a_start_outside_them_are_refused():
    with pytest.raises(ValidationError, match="lowest, highest"):
        ReviewSettings(bounds={"max_positions": [3, 2]})
    with pytest.raises(ValueError, match="needs a starting value"):
        ReviewSettings(bounds={"trade_amount": [1, 2]}).check_start(ParamSettings())
    with pytest.raises((ValidationError, MettleError), match=r"params\.trade_amount is 6, outside"):
        Player(rival("MAX", params={"trade_amount": 6}))


@pytest.mark.parametrize("round_seconds", [MINUTE, 4 * HOUR, 2 * DAY])
def test_an_empty_review_table_makes_any_agent_learn_and_keeps_its_sizing(round_seconds):
    settings, market = AgentSettings(name="Plain", review={}), Walk(round_seconds=round_seconds)
    for model in (None, ScriptedModel(advice(trade_amount=2, max_positions=2))):
        player = Player(settings, market, model).play(500)
        assert "changed" in player.statuses
        assert {review.params.trade_amount for review in player.archive.reviews} == {None}


def test_after_downtime_there_is_one_review():
    player = Player(rival("ZERO")).play(2)
    for boundary in range(3, 31):
        player.cross(boundary)
    assert [len(player.poll(30)) for _ in range(3)] == [1, 0, 0]
    assert [review.round for review in player.play(33).archive.reviews] == [30, 33]


def test_a_simulated_day_of_the_duel():
    market = simulated_market(MarketSettings(), MINUTE, 1)
    players = [Player(rival(name, "duel"), market) for name in ("ZERO", "MAX")]
    taunts = duel(players, 24 * 60 + 1)
    for player, minute in zip(players, (0, 15), strict=True):
        reviews = [review for review in player.archive.reviews if review.model == "rules:review"]
        assert [(review.at % (4 * HOUR) // MINUTE, review.source) for review in reviews] == [(minute, "rule")] * 6
        assert player.learner.versions_tried > 1
    assert len(set(taunts)) >= 8


@pytest.mark.parametrize(
    ("market", "direction", "finding"),
    [(Walk(drift=0.02), 1, "paid"), (Walk(drift=-0.02), -1, "lost"), (Walk(volatility=0), 0, "Fees")],
)
def test_the_rule_moves_the_parameter_that_the_results_point_to(market, direction, finding):
    (review,) = Player(rival("MAX"), market).play(4).archive.reviews
    change = review.params.trade_amount - review.previous.trade_amount
    assert ((change > 0) - (change < 0), review.status) == (direction, "changed")
    assert (review.params.interval_ms > review.previous.interval_ms) == (direction == 0)
    assert finding in review.reasoning
