"""Live play on the local chain."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from unittest.mock import patch

import pytest
from support.commands import attempt, config, exported, mettle, status
from support.feeds import price_feeds
from support.forge import ROOT
from support.models import decision, model_server
from support.operators import LONG, Process, agent, playing, rows, unhurried
from support.waiting import PATIENCE_SECONDS, wait_for

from agent.battle.plan import Flags
from agent.home import Home
from agent.run.runner import Runner
from agent.store import battles, tables
from agent.store.database import Store
from agent.units import PRICE_SCALE


@pytest.mark.slow
def test_three_real_minutes_with_bybit_refusing_partway(tmp_path):
    with price_feeds() as feeds, closing(Store(Home.find().store_url)) as store:
        path = config(tmp_path, f'round = "1m"\n{agent("Long", LONG)}{feeds.toml}')
        command = [sys.executable, "-m", "agent.run", "--loop", "--live", "--config", path]
        with subprocess.Popen(command, cwd=ROOT / "test/python", stderr=subprocess.PIPE, text=True) as run:
            try:
                wait_for(lambda: rows(store, tables.battles))
                for boundaries in range(1, 5):
                    wait_for(lambda count=boundaries: len(rows(store, tables.rounds)) >= count)
                    feeds.bybit.status = 403 if boundaries >= 2 else 200
                assert attempt("battle", "status", "--check").code == 0
            finally:
                run.send_signal(signal.SIGINT)
            assert "Prices now come from CoinGecko" in run.stderr.read()
        assert run.returncode == 0
        assert [record["status"] for record in exported("decisions")[:3]] == ["decided"] * 3
        assert (status()["mode"], status()["agents"][0]["rounds"]) == ("live", 3)
        assert "4 marks match the real prices" in mettle("verify", "--live", "--config", path).out


class Warped:
    """A live battle of 15-minute rounds whose chain is moved ahead of the wall clock, which the runner then follows."""

    def __init__(self, player, feeds):
        self.player, self._feeds, self.first = player, feeds, player.venue.battle.first_round

    def step_at(self, rounds, seconds=670):
        """So many rounds after its first began; by default, while agents think."""
        at, node = self.player.venue.battle.grid.boundary(self.first + rounds) + seconds, self.player.venue.local.node
        self._feeds.now = lambda: at
        with node.turn():
            node.move_clock(at)
        return self.player.step()


@contextmanager
def warped(folder, feeds, agents):
    path = config(folder, f'round = "15m"\n{agents}{feeds.toml}')
    with unhurried(), playing(Home.find().path, Flags(path, live=True)) as player:
        yield Warped(player, feeds)


def test_rounds_go_on_when_bybit_refuses_partway(tmp_path):
    with price_feeds() as feeds, warped(tmp_path, feeds, agent("Long")) as battle:
        for round_ in range(5):
            feeds.bybit.status = 403 if round_ >= 2 else 200
            assert not battle.step_at(round_)
        marks = battle.player.rows(tables.rounds)
        assert not battle.player.rows(tables.incidents)
    grid = battle.player.venue.battle.grid
    assert [mark.observed_at - grid.boundary(mark.round) > 0 for mark in marks][:2] == [False, False]
    for mark in marks:
        assert int(mark.prices["mETH"]) / PRICE_SCALE == pytest.approx(feeds.price("ETH", mark.observed_at))
    assert len(marks) == 5 and feeds.coingecko.requests
    assert [record["status"] for record in exported("decisions")] == ["decided"] * 5


def test_a_review_that_takes_rounds_delays_none_and_the_mirror_follows(tmp_path):
    reviewing, may_answer = threading.Event(), threading.Event()

    def answer(asked):
        if "You review your own results" not in asked.system:
            return decision("mETH")
        reviewing.set()
        may_answer.wait(PATIENCE_SECONDS)
        return {"params": {"max_positions": 2}, "reasoning": "Fewer legs.", "taunt": "Watch."}

    with price_feeds() as feeds, model_server(answer) as server:
        more = 'review = { every = "15m" }\nmirror = { cap_usd = 50 }'
        with warped(tmp_path, feeds, agent("Slow", server.brain_toml(), more)) as battle:
            player = battle.player
            for round_ in range(5):
                battle.step_at(round_)
            assert reviewing.wait(PATIENCE_SECONDS) and not player.rows(tables.reviews)
            assert [row.status for row in player.rows(tables.decisions) if row.tx_hash] == ["decided"] * 5
            may_answer.set()
            (review,) = wait_for(lambda: player.runner.review() or player.rows(tables.reviews))
            assert (review.status, review.params["max_positions"]) == ("changed", 2)
            order = wait_for(lambda: player.rows(tables.mirror_orders))[0]
            assert (order.round, order.asset, order.state) == (battle.first + 1, "mETH", "dry_run")


def test_battle_end_stops_a_live_loop_or_takes_its_place(tmp_path):
    with price_feeds() as feeds:
        with warped(tmp_path, feeds, agent("Long")) as battle:
            battle.step_at(0)
            ending = Process(["battle", "end"], {}, tmp_path, tmp_path / "end.out")
            try:
                wait_for(lambda: "Ending battle 1" in ending.output, ending)
                assert [battle.step_at(1), battle.step_at(2)] == [False, True]
                assert ending.finish() == 0
            finally:
                ending.stop(signal.SIGKILL)
        assert "final results after 2 rounds" in ending.output
        assert [record["round"] for record in exported("decisions")] == [battle.first + 1]

        with warped(tmp_path, feeds, agent("Long")) as battle:
            battle.step_at(0)
            battle.step_at(1, 5)
        # The runner is gone with a position open. Its last round is over, so that `battle end` need not wait for one.
        later = battle.player.venue.battle.grid.boundary(battle.first + 2) + 5 - time.time()
        with patch("time.time", lambda real=time.time: real() + later):
            feeds.now = time.time
            with closing(Store(Home.find().store_url)) as store, store.write() as db:
                battles.change(db, 2, last_round=battle.first + 1)
            assert "Battle 2, live: final results after 2 rounds" in mettle("battle", "end").out


def test_the_loop_does_not_sleep_for_an_hour_when_the_clocks_go_back(tmp_path, monkeypatch):
    steps = []

    def step(runner, interrupted):
        steps.append(runner)
        return len(steps) == 2

    def set_zone(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    monkeypatch.setattr(Runner, "step", step)
    # The next step has been scheduled by then, and the next review has not.
    monkeypatch.setattr(Runner, "review", lambda _: set_zone("WINTER+1"))
    giving_up = threading.Timer(PATIENCE_SECONDS, os.kill, [os.getpid(), signal.SIGINT])
    giving_up.start()
    try:
        set_zone("SUMMER+0")
        with price_feeds() as feeds:
            mettle("run", "--loop", "--live", "--config", config(tmp_path, f'round = "1m"\n{agent()}{feeds.toml}'))
    finally:
        giving_up.cancel()
        monkeypatch.undo()
        time.tzset()
    assert len(steps) == 2
