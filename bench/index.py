"""Our index rule beside two plain ones. All three move money through the same books, with the same band and delay."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np
from support.allocation import ONE_AMONG_LOSERS, RULES, play_year

from agent.backtest.game import Game
from agent.backtest.setup import set_up
from agent.battle.contestant import field_contestants
from agent.battle.plan import Flags
from agent.stats import percent, signed_percent
from agent.units import WAD
from bench.harness import Figure

REAL_PRICES = Path(__file__).resolve().parents[2] / "shared" / "data"
MOST_WITH_LOSERS = 0.1
SEEDS = range(1_000, 1_040)
FIELDS = {
    "one of yearly Sharpe 3 among nine of -1": ONE_AMONG_LOSERS,
    "ten without skill": (0,) * 10,
    "ten of yearly Sharpe 1": (1,) * 10,
}


def measure() -> Iterator[Figure]:
    for field, sharpes in FIELDS.items():
        for name, rule in RULES.items():
            years = [play_year(sharpes, seed, rule) for seed in SEEDS]
            what = f"{len(years)} seeded fields of {field}, for a year, {name}"
            low, high = np.quantile([year.index_return for year in years], [0.1, 0.9])
            invested = mean(year.with_losers + year.with_others for year in years)
            yield Figure(
                f"{what}: the index's return",
                f"mean {signed_percent(mean(year.index_return for year in years), 1)}, four in five from "
                f"{signed_percent(low, 1)} to {signed_percent(high, 1)}; {percent(invested, 0)} invested from midyear",
            )
            if sharpes is ONE_AMONG_LOSERS:
                shares = [year.with_losers for year in years]
                over = sum(share >= MOST_WITH_LOSERS for share in shares)
                measured = f"mean {percent(mean(shares))}, worst {percent(max(shares))}; 10% or more in {over} fields"
                target = ("mean under 10%", mean(shares) < MOST_WITH_LOSERS) if name == "our rule" else ()
                yield Figure(f"{what}: the losers' share in the second half", measured, *target)
    for folder in ("hourly", "crash-weeks"):
        if (REAL_PRICES / folder).is_dir():
            yield from _on_real_prices(REAL_PRICES / folder)


def _on_real_prices(folder: Path) -> Iterator[Figure]:
    setup = set_up(Flags(prices=[folder]), None)
    settings = setup.plan.settings
    for name, rule in RULES.items():
        entrants = field_contestants(settings.agents, setup.table, None)
        game = Game(entrants, setup.market, settings, setup.rounds, rule)
        curve, invested = [], []
        for _ in game.play():
            curve.append(game.arena.index_price() / WAD)
            invested.append(sum(game.arena.held().values()))
        curve.append(game.arena.index_price() / WAD)
        fall = 1 - (np.array(curve) / np.maximum.accumulate(curve)).min()
        yield Figure(
            f"The default agents on {setup.rounds:,} rounds of real prices ({folder.name}), {name}",
            f"{signed_percent(curve[-1] - 1, 1)}, deepest fall {percent(fall)}, {percent(mean(invested))} invested",
        )
