"""Each way in which a review can go wrong."""

import logging
import threading

import pytest
from support.duel import Player, ScriptedModel, advice, rival
from support.models import FORMATS, model_server
from support.waiting import PATIENCE_SECONDS, wait_for

from agent.brain.build import build_model
from agent.brain.calls import MemoryCalls
from agent.decision import Source, Status
from agent.review import MemoryArchive, Public
from agent.settings.brain import BrainSettings
from agent.store.database import StoreError

ZERO = rival("ZERO")
START = ZERO.params.as_params()
BIGGER = advice(trade_amount=1.5)


def broken(*_):
    raise RuntimeError("out of order")


def logged(caplog, level):
    return [record.getMessage() for record in caplog.records if record.levelno == level]


class FlakyArchive(MemoryArchive):
    def __init__(self, failures):
        super().__init__()
        self.failures, self.attempts = failures, 0

    def save(self, *args):
        self.attempts += 1
        if self.failures:
            self.failures -= 1
            raise StoreError("disk full")
        super().save(*args)


def test_a_failed_query_holds_and_holds_are_counted_until_a_review_succeeds(caplog):
    model = ScriptedModel(BIGGER)
    player = Player(ZERO, model=model).play(6, broken)
    assert (player.learner.params, model.prompts) == (START, [])
    assert logged(caplog, logging.ERROR) == ["ZERO: review held, the query failed: RuntimeError: out of order"] * 2
    player.play(9)
    assert [(r.status, r.consecutive_holds) for r in player.archive.reviews] == [
        ("held", 1),
        ("held", 2),
        ("changed", 0),
    ]
    assert "failed and changed nothing: 2" in model.prompts[0]


def test_a_failed_prompt_holds(caplog):
    player = Player(ZERO, model=ScriptedModel(BIGGER)).play(3, lambda: Public([("MAX", None)]))
    assert [(r.status, r.consecutive_holds, r.params) for r in player.archive.reviews] == [("held", 1, START)]
    assert "ZERO: review held, the prompt failed: TypeError" in logged(caplog, logging.ERROR)[0]


@pytest.mark.parametrize(("second", "status"), [(BIGGER, "changed"), (Status.TIMED_OUT, "held")])
def test_a_time_out_is_retried_once_after_30_seconds(caplog, second, status):
    model = ScriptedModel(Status.TIMED_OUT, second, BIGGER)
    player = Player(ZERO, model=model).play(5)
    assert player.statuses == [status]
    assert [at - model.times[0] for at in model.times] == [0, 30]
    assert logged(caplog, logging.WARNING) == ["ZERO: the review timed out, trying again in 30 s: scripted timed_out"]


def test_in_live_play_rounds_go_on_while_a_review_is_retried(monkeypatch):
    monkeypatch.setattr("agent.review.consult.RETRY_SECONDS", 0.01)
    answer_now = threading.Event()
    model = ScriptedModel(Status.TIMED_OUT, lambda _: answer_now.wait(PATIENCE_SECONDS) and BIGGER)
    player = Player(ZERO, model=model, background=True).play(10)
    assert (player.statuses, player.learner.version) == ([], 1)
    answer_now.set()
    wait_for(lambda: player.poll(10))
    assert (player.statuses, player.learner.version, len(model.prompts)) == (["changed"], 2, 2)
    assert player.archive.reviews[0].trial_ends_round == 28


def test_a_finished_review_changes_nothing_until_it_is_polled():
    threads, answer_now = [], threading.Event()

    def answer(_):
        threads.append(threading.current_thread())
        return answer_now.wait(PATIENCE_SECONDS) and BIGGER

    player = Player(ZERO, model=ScriptedModel(answer), background=True).play(3)
    answer_now.set()
    wait_for(lambda: threads)[0].join(PATIENCE_SECONDS)
    player.decide(4)
    assert (player.learner.params, player.statuses) == (START, [])
    player.poll(3)
    assert player.learner.params.trade_amount == 1.5


def test_closing_calls_off_the_retry_and_all_later_reviews():
    before = set(threading.enumerate())
    model = ScriptedModel(Status.TIMED_OUT, BIGGER)
    player = Player(ZERO, model=model, background=True).play(3)
    (thinker,) = set(threading.enumerate()) - before
    player.learner.close()
    thinker.join(20)
    player.play(12)
    assert (thinker.is_alive(), len(model.prompts), player.statuses) == (False, 1, [])


@pytest.mark.parametrize("status", [Status.RATE_LIMITED, Status.BUDGET_SPENT, Status.REFUSED, Status.CUT_OFF])
def test_any_other_failure_of_the_model_holds_without_a_retry(status):
    model = ScriptedModel(status, BIGGER)
    (review,) = Player(ZERO, model=model).play(3).archive.reviews
    assert (review.status, review.source, len(model.prompts)) == ("held", Source.MODEL, 1)
    assert status in review.reasoning


@pytest.mark.parametrize(
    "reply",
    [
        "I would rather not.",
        '{"trade_amount": 2, "reasoning": "cut sh',
        '{"trade_amount": NaN}',
        advice(trade_amount="inf"),
        advice(trade_amount="0.5|2|5"),
        advice(max_positions=True),
        advice(),
        advice(trade_amount=1) + advice(trade_amount=2),
    ],
)
def test_a_malformed_reply_holds_and_is_kept(caplog, reply):
    player = Player(ZERO, model=ScriptedModel(reply)).play(3)
    (review,) = player.archive.reviews
    assert (review.status, review.params, review.warnings) == ("held", START, (f"raw reply: {reply}",))
    assert player.archive.taunts == []
    assert logged(caplog, logging.ERROR)[0].startswith("ZERO: review held, the reply was unusable")


def test_values_out_of_bounds_are_clamped_with_a_warning(caplog):
    reply = advice(trade_amount=99, cooldown_hours=-1, max_positions=2.4, interval_ms=1e300)
    player = Player(ZERO, model=ScriptedModel(reply)).play(3)
    assert player.learner.params == (5.0, 4.0, 2, 8 * 14_400_000)
    assert len(player.archive.reviews[0].warnings) == 4
    assert logged(caplog, logging.WARNING)[0] == "ZERO: review adjusted: trade_amount 99 was clamped to 5"


def test_a_failed_write_is_retried_once(caplog):
    player = Player(ZERO, model=ScriptedModel(BIGGER), archive=FlakyArchive(1)).play(3)
    assert (player.statuses, player.learner.version) == (["changed"], 2)
    assert logged(caplog, logging.WARNING) == ["ZERO: the review was not saved, trying again: StoreError('disk full')"]


def test_nothing_trades_on_a_version_that_was_not_saved(caplog):
    player = Player(ZERO, model=ScriptedModel(BIGGER), archive=FlakyArchive(2)).play(5)
    assert (player.archive.attempts, player.learner.version, player.tactics.params) == (2, 1, START)
    assert player.crossings == player.twin_crossings
    assert "ZERO: the review was not saved, the old version stays" in logged(caplog, logging.ERROR)[0]
    assert player.play(6).learner.version == 2


def test_a_verdict_that_was_not_saved_is_tried_again_in_the_next_round():
    player = Player(ZERO, model=ScriptedModel(BIGGER), archive=FlakyArchive(0)).play(21)
    player.archive.failures = 2
    player.play(22)
    assert (player.poll(22), player.archive.failures) == ([], 0)
    verdict = player.play(23).archive.reviews[-1]
    assert (verdict.round, verdict.status) == (23, "kept")


@pytest.mark.parametrize("background", [False, True])
def test_anything_else_is_critical_and_the_next_review_still_runs(caplog, background):
    player = Player(ZERO, model=ScriptedModel(broken, BIGGER), background=background)
    for count, round_ in enumerate((3, 6), 1):
        if len(player.play(round_).statuses) < count:
            wait_for(lambda round_=round_: player.poll(round_))
    assert player.statuses == ["held", "changed"]
    assert logged(caplog, logging.CRITICAL) == ["ZERO: review held, the review broke: RuntimeError: out of order"]


@pytest.mark.parametrize("provider", FORMATS)
def test_a_review_through_a_real_client_is_read_and_charged(monkeypatch, provider):
    monkeypatch.setenv("REVIEW_KEY", "loopback-key")
    prices = {"input_usd_per_million": 1, "output_usd_per_million": 5, "api_key_env": "REVIEW_KEY"}
    calls = MemoryCalls()
    with model_server(f"Sure!\n```json\n{BIGGER}\n```") as server:
        model = build_model(BrainSettings(**server.brain(provider, **prices)), calls)
        (review,) = Player(ZERO, model=model).play(3).archive.reviews
    assert (review.status, review.model, len(server.requests)) == ("changed", "test-model", 1)
    assert calls.charged_usd > 0
