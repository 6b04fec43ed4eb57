"""`mettle run --dry-run`: fresh agents decide and the terminal shows it. No battle is made and nothing is sent."""

import time
from contextlib import ExitStack, closing

from agent.battle import board
from agent.battle.contestant import VIRTUAL_THINK_SECONDS, Table, decide_round, field_contestants
from agent.battle.plan import Plan
from agent.cli import terminal
from agent.home import Home
from agent.market.base import Market
from agent.store.database import Store
from agent.units import WAD, Mode


def play(home: Home, plan: Plan, market: Market, count: int) -> int:
    settings, grid, out = plan.settings, market.grid, terminal.console()
    rounds = range(1, min(count, (market.last_boundary or count + 1) - 1) + 1)
    if plan.mode is Mode.LIVE:
        rounds = range(grid.round_at(time.time()) + 1, grid.round_at(time.time()) + 2)
    for note in (*market.notes, "Dry run: nothing is sealed, and no battle is stored."):
        terminal.say(note)
    with ExitStack() as stack:
        # A model's calls are real, so they are stored: they count toward its daily cap, and can be reused.
        store = stack.enter_context(closing(Store(home.store_url))) if settings.uses_models else None
        table = Table(market, settings.arena.fee_bps, settings.arena.capital_usd * WAD)
        contestants = [entry.contestant for entry in field_contestants(settings.agents, table, store)]
        for round_ in rounds:
            made = decide_round(contestants, market, round_, grid.boundary(round_ - 1), VIRTUAL_THINK_SECONDS)
            for contestant, decision in zip(contestants, made, strict=True):
                out.print(terminal.decision_line(board.decision_row(contestant, round_, decision)), soft_wrap=True)
    return 0
