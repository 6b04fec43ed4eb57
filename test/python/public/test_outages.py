"""Feeds that fail, and time with no runner."""

import pytest
from support.operators import (
    DECIDING,
    KEYS,
    LAST_TRY,
    OPERATOR,
    PRICED,
    ROUND_SECONDS,
    START,
    agent,
    rising,
    secret,
    webhook,
    without_boundary,
)
from support.waiting import wait_for

from agent.run.keeper import Keeper
from agent.store import tables
from agent.units import DAY, PRICE_SCALE


def states(player):
    return [row.state for row in player.rows(tables.rounds)]


def decided(player):
    return {row.round: row.status for row in player.rows(tables.decisions)}


def test_with_no_good_price_there_is_no_mark_no_decision_and_one_alert_and_history_fills_the_gap(world):
    feeds, market = world.feeds, world.arena.market
    with webhook() as hook, world.player("operator", OPERATOR | {"METTLE_WEBHOOK_URL": hook.url}, agent()) as operator:
        world.play([0, 1], operator)
        feeds.bybit.behind_seconds, feeds.coingecko.status = 6 * 3_600, 500
        for round_ in (2, 3, 4):
            for seconds in (PRICED, DECIDING, LAST_TRY, 59):
                world.move_to(round_, seconds)
                operator.step()
        assert (market.read("latestMark"), world.vault("Momentum Alpha").read("lastSealedRound")) == (1, 2)
        assert decided(operator) == {1: "decided", 2: "decided", 3: "no_price", 4: "no_price", 5: "no_price"}
        assert len(operator.rows(tables.incidents, is_open=True)) == 2

        feeds.bybit.behind_seconds = 0
        world.play([5, 6], operator)
        assert not operator.rows(tables.incidents, is_open=True)
        marks = operator.rows(tables.rounds)
    (alert,) = hook.alerts
    assert alert["kind"] == "stale_feed" and "6h" in alert["text"]
    assert [int(mark.prices["mETH"]) for mark in marks] == [
        round(rising("ETH", START + boundary * ROUND_SECONDS) * 10**6) * PRICE_SCALE // 10**6
        for boundary in range(1, 7)
    ]


def test_a_feed_that_fails_for_a_moment_costs_no_decision(world):
    with world.player("operator", OPERATOR, agent()) as operator:
        world.feeds.bybit.status = world.feeds.coingecko.status = 404
        world.play([0], operator)
        assert not decided(operator)
        world.feeds.bybit.status = 200
        world.move_to(0, DECIDING + 2)
        operator.step()
        assert decided(operator) == {1: "decided"} and not operator.rows(tables.incidents)


def test_a_boundary_that_no_feed_has_is_skipped_after_the_delay_and_its_decision_is_void(world):
    without_boundary(world.feeds, START + 2 * ROUND_SECONDS)
    with world.player("operator", OPERATOR, agent()) as operator:
        world.play(range(5), operator)
        assert states(operator) == ["marked"]
        world.play([12], operator)
        wait_for(lambda: operator.step() or len(states(operator)) == 12)
        assert states(operator) == ["marked", "skipped", *["marked"] * 10]
        assert decided(operator)[2] == "void"
        assert len(operator.rows(tables.incidents)) <= 1
    world.mettle("operator", {}, "verify")


def test_after_downtime_it_catches_up_and_seals_no_round_whose_prices_are_known(world, monkeypatch):
    vault = world.vault("Momentum Alpha")
    with world.player("operator", OPERATOR, agent()) as operator, monkeypatch.context() as dying:
        world.play([0, 1], operator)
        dying.setattr("agent.run.team.Team._seal", lambda *_: None)  # Round 3 is decided, and never sent.
        world.play([2], operator)
    world.move_to(20, 57)
    with world.player("operator", OPERATOR) as operator:
        wait_for(lambda: operator.step() or len(states(operator)) == 20)
        assert states(operator) == ["marked"] * 20
        assert decided(operator) == {1: "decided", 2: "decided", 3: "not_sealed"}
        assert vault.read("lastSealedRound") == 2
        world.play([21], operator)
        assert vault.read("lastSealedRound") == 22 and not operator.rows(tables.incidents)
    world.mettle("operator", {}, "verify")


def test_boundaries_that_the_chain_passes_in_the_middle_of_a_step_are_marked_at_once(world, monkeypatch):
    catch_up = Keeper.catch_up
    with world.player("operator", OPERATOR, agent()) as operator:
        world.play([0], operator)
        monkeypatch.setattr(Keeper, "catch_up", lambda *args: world.move_to(2, PRICED) or catch_up(*args))
        operator.step()
        assert states(operator) == ["marked"] * 2


def test_one_reporter_of_three_marks_nothing_and_two_on_different_feeds_agree(world):
    keeping = {"METTLE_KEEPER_KEY": secret("keeper")}
    first, second = ({"METTLE_REPORTER_KEYS": secret(name)} for name in ("reporter 1", "reporter 3"))
    with world.player("all", keeping) as keeper, world.player("all", first) as on_bybit:
        world.play([0, 1, 2], on_bybit, keeper)
        assert world.arena.market.read("latestMark") == 0
        (incident,) = keeper.rows(tables.incidents)
        assert incident.message == "marks: too few reporters have signed boundary 1"

        world.feeds.bybit.status = 403
        world.feeds.price = lambda coin, at: rising(coin, at) * 0.999
        with world.player("all", second) as on_coingecko:
            for player in (on_coingecko, on_bybit, keeper):
                player.step()
        assert states(keeper) == ["marked"] * 2 and not keeper.rows(tables.incidents, is_open=True)
        signers = {row.reporter for row in keeper.rows(tables.signatures)}
        assert signers == {KEYS[name].address for name in ("reporter 1", "reporter 3")}


def test_a_reporter_signs_no_price_far_from_its_own(world):
    environments = ({"METTLE_REPORTER_KEYS": secret(name)} for name in ("reporter 1", "reporter 3"))
    with world.player("all", next(environments)) as wrong, world.player("all", next(environments)) as right:
        world.feeds.price = lambda coin, at: rising(coin, at) * 0.99
        world.play([1], wrong)
        world.feeds.price = rising
        for player in (right, wrong, right):
            player.step()
        assert len({row.digest for row in right.rows(tables.signatures)}) == len(right.rows(tables.signatures)) == 2


@pytest.mark.slow
def test_a_runner_that_comes_back_to_a_halted_market_ends_its_battle(world):
    with world.player("operator", OPERATOR, agent()) as operator:
        world.play(range(3), operator)
    world.move_to(3 + 7 * DAY // ROUND_SECONDS, DECIDING)
    with world.player("operator", OPERATOR) as operator:
        world.arena.market.call("halt").send(operator.venue.sender(KEYS["rival"]), "halt")
        assert not operator.step()
        world.play([4 + 7 * DAY // ROUND_SECONDS], operator)
        assert operator.venue.refresh().status == "ended"
        assert decided(operator) == {1: "decided", 2: "decided", 3: "void"}
    assert "halted for good" in world.attempt("rival", {"METTLE_TRADER_KEY": secret("rival")}, "launch", "Late").err
    world.mettle("operator", {}, "verify")
