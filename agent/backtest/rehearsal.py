"""Plays as far as stored replies go, with no means to spend, and says what the rest is likely to cost."""

import logging
from decimal import Decimal
from math import ceil
from typing import NamedTuple

from agent.backtest.game import Game
from agent.backtest.player import Player
from agent.backtest.setup import Setup
from agent.battle.contestant import enter, field_contestants
from agent.brain.base import Prompt
from agent.brain.build import estimate_cost_usd
from agent.brain.calls import MemoryCalls
from agent.brain.metered import MeteredModel
from agent.brain.wire import NOTHING_USED, Outcome
from agent.decision import ModelCall, Status
from agent.settings.agent import AgentSettings
from agent.store.calls import StoredCalls
from agent.store.database import Store
from agent.text import count


class Estimate(NamedTuple):
    agent: AgentSettings
    calls: int
    cost_usd: Decimal

    def __str__(self) -> str:
        brain = self.agent.brain
        text = f"{self.agent.name}: about {count(self.calls, 'call')} to {brain.model}, likely ${self.cost_usd:,.2f}."
        if brain.input_usd_per_million is None:
            text += " That is at a high guess of its prices; give them as input_ and output_usd_per_million."
        if self.cost_usd > brain.daily_budget_usd:
            text += (
                f" It will stop at daily_budget_usd = {brain.daily_budget_usd} and hold cash from there;"
                " raise that, or run again another day."
            )
        return text


class _StoredReplies(MemoryCalls):
    """Finds replies in the store, and writes nothing to it."""

    def __init__(self, store: Store, agent: str) -> None:
        super().__init__()
        self._stored = StoredCalls(store, None, agent)
        self.missed = False

    def find(self, reply_key: str) -> ModelCall | None:
        return self._stored.find(reply_key)

    def send(self, prompt: Prompt, timeout_seconds: float) -> Outcome:
        """Stands where the provider would. The rehearsal is now void, so its failures are not worth a word."""
        self.missed = True
        logging.disable()
        return Outcome(Status.PROVIDER_ERROR, "no reply is stored", usage=NOTHING_USED)


def rehearse(setup: Setup, store: Store) -> Game | list[Estimate]:
    """The finished game if every reply of a paid model was stored, and if not, what is left to pay for."""
    entrants, paid = [], []
    for agent in setup.plan.settings.agents:
        if is_paid(agent):
            paid.append(replies := _StoredReplies(store, agent.name))
            model = MeteredModel(agent.brain, replies.send, replies, reuse=True)
            entrants.append(enter(agent, setup.table, model, replies))
        else:
            entrants += field_contestants([agent], setup.table, store)
    game = setup.game(entrants)
    try:
        for round_ in game.play():
            if any(replies.missed for replies in paid):
                paying = (player for player in game.players if player.calls in paid)
                return [_estimate(player, setup, setup.rounds - round_ + 1) for player in paying]
    finally:
        logging.disable(logging.NOTSET)
    return game


def is_paid(agent: AgentSettings) -> bool:
    return estimate_cost_usd(agent.brain, 1) > 0


def _estimate(player: Player, setup: Setup, rounds: int) -> Estimate:
    agent, round_seconds = player.contestant.settings, setup.market.grid.round_seconds
    calls = ceil(rounds / max(ceil(player.contestant.tactics.params.interval_ms / 1000 / round_seconds), 1))
    if agent.review:
        calls += rounds * round_seconds // max(agent.review.every_seconds(round_seconds), round_seconds)
    cost_usd = estimate_cost_usd(agent.brain, calls)
    if agent.brain.budget_usd is not None:
        cost_usd = min(cost_usd, max(agent.brain.budget_usd - player.calls.charged_usd, Decimal(0)))
    return Estimate(agent, calls, cost_usd)
