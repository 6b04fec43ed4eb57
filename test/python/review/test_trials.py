import json
import random

import pytest
from support.duel import Player, ScriptedModel, Walk, advice, rival

from agent.decision import Leg, Proposal, Status
from agent.ledger import Boundary, Outcome
from agent.ledger.vault import return_between
from agent.review.shadow import Trial
from agent.units import BPS, WAD

NO_CHANGE = advice(max_positions=1)


def first_verdict(player):
    return next(review for review in player.play(23).archive.reviews if review.status in ("kept", "rolled_back"))


def harmless_rollbacks(seeds, fee_bps=0):
    """Every parameter is redrawn within its bounds, where prices have no drift and the signal is a coin."""
    rolled_back = 0
    for seed in seeds:
        dice = random.Random(f"rewrite {seed}")
        rewrite = advice(
            trade_amount=dice.uniform(0.5, 5),
            cooldown_hours=4 * dice.randint(1, 16),
            max_positions=dice.randint(1, 4),
            interval_ms=14_400_000 * dice.randint(1, 8),
        )
        player = Player(rival(("ZERO", "MAX")[seed % 2]), Walk(seed), ScriptedModel(rewrite), fee_bps=fee_bps)
        rolled_back += first_verdict(player).status == "rolled_back"
    return rolled_back


@pytest.mark.parametrize("seed", range(10))
def test_a_planted_harmful_rewrite_is_rolled_back(seed):
    reckless = advice(trade_amount=5, max_positions=4, cooldown_hours=4, interval_ms=0)
    player = Player(rival("ZERO"), Walk(seed, drift=-0.01), ScriptedModel(reckless))
    verdict, start = first_verdict(player), rival("ZERO").params.as_params()
    assert (verdict.status, verdict.round, verdict.version) == ("rolled_back", 22, 1)
    assert (verdict.previous.trade_amount, verdict.params, player.learner.params) == (5, start, start)
    assert player.play(24).learner.version == 3


def test_a_helpful_rewrite_is_kept():
    player = Player(rival("MAX"), Walk(drift=0.01), ScriptedModel(advice(trade_amount=5)))
    assert (first_verdict(player).status, player.learner.version) == ("kept", 2)
    assert player.crossings[-1].share_price > player.twin_crossings[-1].share_price


def test_under_five_percent_of_harmless_rewrites_are_rolled_back():
    assert 0 < harmless_rollbacks(range(600)) < 30


@pytest.mark.parametrize(
    ("d_bps", "harmful"),
    [
        ([-0.1] * 18, False),
        ([-0.12] * 18, True),
        ([-500], False),
        ([-9] * 4, False),
        ([-9] * 5, True),
        ([9] * 18, False),
    ],
)
def test_the_rollback_rule_at_its_edges(d_bps, harmful):
    d = [round(bps * WAD / BPS) for bps in d_bps]
    assert Trial(None, 1, 1, 18, sum(d), sum(x * x for x in d)).harmful is harmful


def test_a_trial_compares_exactly_its_18_rounds_with_the_version_before():
    player = Player(rival("MAX"), Walk(3), ScriptedModel(advice(trade_amount=4, max_positions=2))).play(23)
    rewrite = player.archive.reviews[0]
    assert (rewrite.round, rewrite.trial_ends_round) == (4, 22)
    # Up to the first rewrite the twin is the live agent, so it is also what the shadow has to be.
    live, twin = ([crossing.share_price for crossing in side[4:]] for side in (player.crossings, player.twin_crossings))
    d = [return_between(*live[r : r + 2]) - return_between(*twin[r : r + 2]) for r in range(18)]
    assert int(player.learner.state()["changes"][0][2]) == sum(d) != 0


def test_a_shadow_starts_from_the_live_position_and_not_the_twins():
    # The second rewrite cannot change a trade: both cooldowns round up to the same 8 rounds.
    first, second = advice(trade_amount=4, max_positions=3), advice(cooldown_hours=31)
    player = Player(rival("ZERO"), Walk(5, drift=0.003), ScriptedModel(*[first] * 7, second)).play(43)
    assert player.statuses.count("kept") == 2
    assert [int(change[2]) != 0 for change in player.learner.state()["changes"]] == [True, False]


def test_reviews_during_a_trial_comment_and_change_nothing():
    model = ScriptedModel(advice(trade_amount=0.6), advice(trade_amount=3, taunt="Still here."))
    player = Player(rival("ZERO"), Walk(drift=0.01), model).play(24)
    assert player.statuses == ["changed", *["commented"] * 6, "kept", "changed"]
    comment = player.archive.reviews[1]
    assert (comment.params.trade_amount, comment.version, comment.trial_ends_round) == (0.6, 2, 21)
    assert comment.warnings == ("trade_amount 3 was ignored: a trial is running",)
    assert (6, "Still here.") in player.archive.taunts
    assert len(model.prompts) == 8


@pytest.mark.parametrize("seed", range(12))
def test_a_twin_with_the_live_parameters_has_the_live_returns_whatever_happens(seed):
    dice, market = random.Random(seed), Walk(seed, volatility=0.05)
    settings = rival("ZERO", params={"trade_amount": 5}, max_daily_loss_bps=50)
    player = Player(settings, market, ScriptedModel(NO_CHANGE))
    mishaps = [Proposal((), 0, "", Status.TIMED_OUT), Proposal((Leg("DOGE", 1),), 1, ""), Proposal((), 0, "")]
    mishaps.append(Proposal((Leg("MNT", 1),), float("nan"), ""))
    player.signal = lambda round_: dice.choice(mishaps) if dice.random() < 0.2 else market.signal(round_)
    for round_ in range(1, 300):
        if dice.random() > 0.1:  # or the runner is down
            player.decide(round_)
            if dice.random() < 0.05:
                player.sealed.pop(round_, None)
                player.learner.missed(round_)
        if dice.random() > 0.2:  # or the mark is late
            for boundary in range(len(player.crossings) + 1, round_ + 1):
                player.cross(boundary, Boundary.SKIPPED if dice.random() < 0.05 else Boundary.MARKED)
            player.poll(round_)
        player.learner.restore(json.loads(json.dumps(player.learner.state(), allow_nan=False)))
    assert player.twin_crossings == player.crossings
    assert {crossing.outcome for crossing in player.crossings} == set(Outcome) - {Outcome.SEALED}


def test_the_twin_never_changes():
    learning, frozen = Player(rival("MAX"), Walk(1)).play(150), Player(rival("MAX"), Walk(1))
    frozen.learner.close()
    learning_by_size = Player(rival("MAX"), Walk(1), ScriptedModel(advice(trade_amount=5), advice(max_positions=1)))
    assert learning_by_size.play(150).twin_crossings == frozen.play(150).crossings != learning_by_size.crossings
    assert learning.learner.versions_tried > 3
    assert learning.learner.state()["twin"]["tactics"]["params"] == rival("MAX").params.model_dump()
