"""A backtest beside `backtesting.py`, and the whole command on two years and on twenty.

Both play the built-in momentum rule on the same hourly bars, at a fee of 10 bps, and must enter as often as each other.
Each is timed in turn, in CPU time, from prices to finished statistics, and the best of its runs counts. Imports are
left out. Ours starts from the CSV file; theirs is handed a parsed frame, and has its scores computed by pandas at once.
Ours also plays the index and three baselines, which are timed but not counted.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from math import sqrt
from pathlib import Path

import pandas as pd
from backtesting import Backtest, Strategy
from support.prices import START, write_market

from agent.backtest.result import conclude
from agent.backtest.setup import Setup, set_up
from agent.battle.contestant import decide_round, field_contestants
from agent.battle.plan import Flags
from agent.units import HOUR, YEAR
from bench.harness import Figure
from bench.index import REAL_PRICES

RUNS = 7
CONTEXT, FEE = 24, 0.001
HOURS_A_YEAR = YEAR // HOUR
_OTHER_ROSTERS = {
    "Twenty such agents": (20, ""),
    "One with a cooldown": (1, "params = { cooldown_hours = 4 }"),
    "One that ranks its assets": (1, 'home = "any"'),
    "One that reviews itself, with its twin": (1, 'review = { every = "1d" }\nparams = { trade_amount = 2 }'),
    "The example of a user's class": (
        1,
        'brain = { provider = "python", import_path = "examples.my_strategy:FollowTheLeader" }',
    ),
}
# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


class Momentum(Strategy):
    """The rule of `agent.brain.rules`, as a user of `backtesting.py` would write it."""

    def init(self) -> None:
        self.score = self.I(_scores, self.data.Close)
        self.entries, self.full = 0, False

    def next(self) -> None:
        score = self.score[-1]
        if not self.position:
            if score > 0.6:
                self.entries, self.full = self.entries + 1, score > 1.4
                self.buy(size=0.999 if self.full else 0.7)
        elif score <= -0.1:
            self.position.close()
        elif score > 1.4 and not self.full:
            self.full = True
            self.buy(size=0.999)


def _scores(prices: object) -> pd.Series:
    close = pd.Series(prices)
    noise = (close.pct_change().rolling(CONTEXT - 1).std(ddof=0) * sqrt(CONTEXT - 1)).clip(lower=FEE)
    # A bar late, as ours is: a decision is sealed before the close at which it trades.
    return ((0.75 * close.pct_change(CONTEXT - 1) + 0.5 * close.pct_change(CONTEXT // 4)) / noise).shift()


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for years in (2, 20):
            write_market(folder / str(years), years * HOURS_A_YEAR, start=START - years * YEAR)
        real = REAL_PRICES / "hourly"
        if real.is_dir():
            yield from _race(folder, real / "ETHUSDT_1h.csv", "real ETH", _OTHER_ROSTERS)
            yield from _race(folder, real / "BTCUSDT_1h.csv", "real BTC", {})
        yield from _race(folder, folder / "2/ETHUSDT_1h.csv", "seeded", {} if real.is_dir() else _OTHER_ROSTERS)
        yield from _race(folder, folder / "20/ETHUSDT_1h.csv", "seeded", {})
        if real.is_dir():
            yield _command("two years of real hourly files", real)[0]
        (small, small_seconds), (large, large_seconds) = (
            _command(f"{years} years of seeded hourly files", folder / str(years)) for years in (2, 20)
        )
        yield from (small, large)
        growth = large_seconds / small_seconds
        yield Figure("Ten times the history takes", f"{growth:.1f} times as long", "at most 10", growth <= 10)


def _race(folder: Path, prices: Path, kind: str, others: dict[str, tuple[int, str]]) -> Iterator[Figure]:
    frame = pd.read_csv(prices, index_col=0, parse_dates=True).rename(columns=str.title)
    rosters = {"One agent with the same rule": (1, ""), **others}
    flags = [Flags(_roster(folder, prices, *roster), prices=[prices]) for roster in rosters.values()]
    rounds, entries = set_up(flags[0], None).rounds, _entries(set_up(flags[0], None))
    assert abs(_theirs(frame) - entries) <= 1, "the two do not play the same rule"

    actions = [partial(_theirs, frame), *(partial(_ours, each) for each in flags)]
    theirs, *seconds = map(min, zip(*([_cpu_seconds(action) for action in actions] for _ in range(RUNS)), strict=True))
    bars = f"{len(frame):,} {kind} hourly bars and {entries:,} entries"
    yield Figure(f"backtesting.py, on {bars}", f"{len(frame) / theirs:,.0f} bars a second")
    for (what, (agents, settings)), took in zip(rosters.items(), seconds, strict=True):
        rate = agents * rounds / took
        ratio = rate * theirs / len(frame)
        target = () if settings else ("1, toward 2", ratio >= 1)
        yield Figure(what, f"{rate:,.0f} agent-rounds a second, {ratio:.2f} times theirs", *target)


def _roster(folder: Path, prices: Path, count: int, settings: str) -> Path:
    market = f'round = "1h"\nmarket.assets = [{{ symbol = "mETH", follows = "{prices.name[:3]}" }}]\n'
    with tempfile.NamedTemporaryFile("w", suffix=".toml", dir=folder, delete=False) as file:
        file.write(market + "".join(f'[[agents]]\nname = "Momentum {n}"\n{settings}\n' for n in range(count)))
    return Path(file.name)


def _theirs(frame: pd.DataFrame) -> int:
    with warnings.catch_warnings(action="ignore"):
        stats = Backtest(frame, Momentum, cash=1e9, commission=FEE, trade_on_close=True, finalize_trades=True).run()
    return stats["_strategy"].entries


def _ours(flags: Flags) -> None:
    setup = set_up(flags, None)
    game = setup.fresh_game(None)
    for _ in game.play():
        pass
    conclude(setup.plan, game)


def _entries(setup: Setup) -> int:
    agent, entries = field_contestants(setup.plan.settings.agents, setup.table, None)[0].contestant, 0
    for round_ in range(1, setup.rounds + 1):
        in_cash = not agent.tactics.position
        decide_round([agent], setup.market, round_, 0, 1)
        entries += in_cash and bool(agent.tactics.position)
    return entries


def _cpu_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def _command(what: str, prices: Path) -> tuple[Figure, float]:
    command = [
        sys.executable,
        "-c",
        _MEASURED,
        Path(sys.executable).with_name("mettle"),
        "backtest",
        "--prices",
        prices,
    ]
    seconds, megabytes = min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(3))
    return Figure(f"`mettle backtest`, seven agents on {what}", f"{seconds:.1f} s, {megabytes:.0f} MB"), seconds
