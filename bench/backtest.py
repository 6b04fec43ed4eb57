"""A backtest beside `backtesting.py`, and the whole command on two years and on twenty.

Both play the built-in momentum rule on the same hourly bars, at a fee of 10 bps, and must enter as often as each other.
Each is timed in turn, in CPU time, from prices to finished statistics, and the best of its runs counts. Imports are
left out. Ours starts from the CSV file; theirs is handed a parsed frame, and has its scores computed by pandas at once.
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

from agent.backtest.game import Game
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
_ONE_ASSET = 'round = "1h"\nmarket.assets = [{ symbol = "mETH", follows = "ETH" }]\n'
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
        yield from _race(folder, (real if real.is_dir() else folder / "2") / "ETHUSDT_1h.csv", real.is_dir())
        if real.is_dir():
            yield _command("two years of real hourly files", real)[0]
        (small, small_seconds), (large, large_seconds) = (
            _command(f"{years} years of seeded hourly files", folder / str(years)) for years in (2, 20)
        )
        yield from (small, large)
        growth = large_seconds / small_seconds
        yield Figure("Ten times the history takes", f"{growth:.1f} times as long", "at most 10", growth <= 10)


def _race(folder: Path, prices: Path, real: bool) -> Iterator[Figure]:
    frame = pd.read_csv(prices, index_col=0, parse_dates=True).rename(columns=str.title)
    one, twenty = (Flags(_roster(folder, count), prices=[prices]) for count in (1, 20))
    rounds, entries = set_up(one, None).rounds, _entries(set_up(one, None))
    assert abs(_theirs(frame) - entries) <= 1, "the two do not play the same rule"

    ours = {
        "One agent, with the index but without the baselines, which backtesting.py does not play": (1, _agents, one),
        "One agent, with the index and three baselines, which are not counted": (1, _everything, one),
        "Twenty such agents, with the index and three baselines, which are not counted": (20, _everything, twenty),
    }
    actions = [partial(_theirs, frame), *(partial(play, flags) for _, play, flags in ours.values())]
    theirs, *seconds = map(min, zip(*([_cpu_seconds(action) for action in actions] for _ in range(RUNS)), strict=True))
    bars = f"{len(frame):,} {'real' if real else 'seeded'} hourly bars and {entries} entries"
    yield Figure(f"backtesting.py, on {bars}", f"{len(frame) / theirs:,.0f} bars a second")
    for (what, (agents, _, _)), took in zip(ours.items(), seconds, strict=True):
        rate = agents * rounds / took
        ratio = rate * theirs / len(frame)
        yield Figure(what, f"{rate:,.0f} agent-rounds a second, {ratio:.2f} times theirs", "1, toward 2", ratio >= 1)


def _roster(folder: Path, count: int) -> Path:
    path = folder / f"{count}.toml"
    path.write_text(_ONE_ASSET + "".join(f'[[agents]]\nname = "Momentum {n}"\n' for n in range(count)))
    return path


def _theirs(frame: pd.DataFrame) -> int:
    with warnings.catch_warnings(action="ignore"):
        stats = Backtest(frame, Momentum, cash=1e9, commission=FEE, trade_on_close=True, finalize_trades=True).run()
    return stats["_strategy"].entries


def _agents(flags: Flags) -> tuple[Setup, Game]:
    setup = set_up(flags, None)
    game = setup.fresh_game(None)
    for _ in game.play():
        pass
    for player in game.players:
        player.tracks()
    return setup, game


def _everything(flags: Flags) -> None:
    setup, game = _agents(flags)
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
