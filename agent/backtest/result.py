"""A finished backtest: the agents beside their baselines, and all that is said of them."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from agent.backtest.game import Game, Sample
from agent.battle.board import Row
from agent.battle.contestant import roster_notes
from agent.battle.plan import Plan
from agent.decision import Status
from agent.ledger.vault import MAX_SHARE_PRICE
from agent.market.series import Floats
from agent.stats import Standing, board
from agent.text import count
from agent.units import WAD, Grid, Mode, format_duration, iso


class Result(NamedTuple):
    plan: Plan
    grid: Grid
    rounds: int
    standings: list[Standing]
    curves: dict[str, Floats]
    """By name, the share price at each boundary from the first."""
    index_row: Row
    samples: list[Sample]
    notes: list[str]

    @property
    def agents(self) -> list[Standing]:
        return [each for each in self.standings if each.kind == "agent"]

    @property
    def period(self) -> str:
        start, end = iso(self.grid.boundary(1)), iso(self.grid.boundary(self.rounds + 1))
        length = format_duration(self.grid.round_seconds)
        return f"{count(self.rounds, 'round')} of {length}, {start} to {end}"


def headline(plan: Plan) -> str:
    """What kind of record this is. It is the first thing that a backtest says."""
    if plan.mode is Mode.REPLAY:
        prices = "past prices from your files"
    elif plan.settings.market.planted_trends:
        prices = "a simulated market with planted trends"
    else:
        prices = "a simulated random walk"
    return f"BACKTEST on {prices}. Nothing is sealed on a chain, so this is not a live record."


def conclude(plan: Plan, game: Game) -> Result:
    """The result of a game that has been played to its end."""
    market, settings = game.market, plan.settings
    records = list(game.records())
    standings = board([row for row, _ in records], market.grid.round_seconds, settings.arena.capital_usd * WAD)
    curves = {row["name"]: track.curve() for row, track in records}
    notes = [*market.notes, *roster_notes(settings.agents, market), *_incidents(plan, game, curves)]
    return Result(plan, market.grid, game.rounds, standings, curves, game.arena.index_row(), game.samples, notes)


def _incidents(plan: Plan, game: Game, curves: dict[str, Floats]) -> Iterator[str]:
    """A failure is never shown as a choice, so each round that one forced into cash is counted here."""
    if game.skipped:
        yield f"Boundaries skipped for want of a price: {game.skipped:,}. Holdings were carried over them."
    if stale := max((player.failures[Status.NO_PRICE] for player in game.players), default=0):
        yield f"Rounds with no fresh prices to decide on: {stale:,}."
    for player in game.players:
        name = player.name
        if failures := player.failures - Counter({Status.NO_PRICE: stale}):
            causes = ", ".join(f"{status} in {rounds:,}" for status, rounds in failures.most_common())
            yield f"{name} made no decision in {failures.total():,} of {game.rounds:,} rounds and held cash: {causes}."
        if player.held_reviews:
            yield f"Reviews of {name} that failed and changed nothing: {player.held_reviews:,}."
        if curves[name].max() >= float(MAX_SHARE_PRICE) / WAD:
            yield f"{name} reached the highest share price that a vault can record, so its figures stop there."
    if plan.settings.uses_models and plan.mode is Mode.REPLAY:
        yield "A model may have been trained on this period. It is shown no dates or prices, only their changes."
