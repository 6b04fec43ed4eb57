"""The runner's own time and memory as agents and rounds grow, with the node's time apart."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.harness import Figure

STRATEGIES = ("momentum", "breakout", "volatility", "steady", "mean-reversion")
SMALL, LARGE = (5, 200), ((100, 50), (5, 2_000))
MOST_GROWTH = 1.2


class Cost(NamedTuple):
    own_ms: float
    """For each agent-round: the time that playing took, less the time inside the node."""
    node_ms: float
    megabytes: float


class MemoryWatch:
    """Looks after each step. The system's own peak for a process starts from its parent's."""

    def __init__(self):
        self._process, self.most_bytes = psutil.Process(), 0

    def progress(self, *_):
        self.most_bytes = max(self.most_bytes, self._process.memory_info().rss)

    reviewed = progress


def play(agents: int, rounds: int) -> Cost:
    from agent.battle.plan import Plan
    from agent.home import Home
    from agent.run.session import Options, open_session
    from agent.settings.load import build_settings
    from agent.store.database import Store
    from agent.units import Mode

    roster = [{"name": f"Agent {n}", "strategy": STRATEGIES[n % len(STRATEGIES)]} for n in range(agents)]
    plan = Plan(build_settings({"agents": roster, "seed": 77}, "bench"), Mode.SIMULATED)
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        with (
            closing(Store(f"sqlite:///{home.database_file}")) as store,
            open_session(home, store, plan, plan.open_market(), None, Options(rounds)) as session,
        ):
            node = session.venue.arena.node
            started, waited = time.perf_counter(), node.seconds_waited
            session.play(audience := MemoryWatch())
            total, in_node = time.perf_counter() - started, node.seconds_waited - waited
            megabytes = audience.most_bytes / 2**20
    return Cost((total - in_node) * 1_000 / agents / rounds, in_node * 1_000 / agents / rounds, megabytes)


def measure() -> Iterator[Figure]:
    small = None
    for agents, rounds in (SMALL, *LARGE):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            cost = pool.submit(play, agents, rounds).result()
        what = f"{agents} agents, {rounds:,} rounds"
        measured = f"{cost.own_ms:.1f} ms an agent-round, {cost.megabytes:.0f} MB; node {cost.node_ms:.1f} ms"
        if small is None:
            small = cost
            yield Figure(what, measured)
            continue
        ratios = cost.own_ms / small.own_ms, cost.megabytes / small.megabytes
        measured += f" ({ratios[0]:.2f}x the time, {ratios[1]:.2f}x the memory)"
        yield Figure(what, measured, f"each within {MOST_GROWTH}x", max(ratios) <= MOST_GROWTH)
