"""Plays learners on the Python ledger, with the calls that a runner makes."""

import json
import random
from math import exp

from sqlalchemy import JSON, Text, insert

from agent.brain.base import Profile, Situation
from agent.brain.rules import RuleBrain
from agent.decision import SEALABLE, Leg, ModelCall, Proposal, Status
from agent.ledger import Boundary, Rails, Vault
from agent.ledger.vault import STAKE_USD, return_between, turnover_bps
from agent.market.base import Mark
from agent.review import Learner, MemoryArchive, Public, RoundResult
from agent.review.shadow import overrule
from agent.risk import Tactics
from agent.settings.agent import AgentSettings
from agent.settings.presets import PRESETS
from agent.store.tables import agents, battles
from agent.units import DAY, HOUR, PRICE_SCALE, WAD, Grid, Mode, to_bps

CAPITAL_USD = 10_000 * WAD


def rival(name, preset="arena", **changes):
    """ZERO or MAX. A table in `changes` is merged into the preset's."""
    roster = PRESETS[preset].roster(PRESETS[preset].round_seconds)
    table = next(agent for agent in roster if agent.name == name).model_dump(exclude_unset=True)
    merged = {key: table[key] | value if isinstance(value, dict) else value for key, value in changes.items()}
    return AgentSettings.model_validate(table | merged)


def advice(reasoning="It seems wise.", taunt="Catch me.", **params):
    return json.dumps({**params, "reasoning": reasoning, "taunt": taunt})


class ScriptedModel:
    """Answers in turn, and repeats the last: a reply's text, a `Status` to fail with, or a function of the prompt."""

    name = "scripted"

    def __init__(self, *answers):
        self.answers, self.prompts, self.times = answers, [], []

    def ask(self, prompt, *, now, timeout_seconds):
        answer = self.answers[min(len(self.prompts), len(self.answers) - 1)]
        text = "\n".join(prompt)
        self.prompts.append(text)
        self.times.append(now)
        answer = answer(text) if callable(answer) else answer
        if isinstance(answer, Status):
            return ModelCall(self.name, text, "", "", answer, error=f"scripted {answer}")
        return ModelCall(self.name, text, "", answer, Status.DECIDED)


class Walk:
    """Prices whose expected return is `drift` a round, and a signal that knows nothing of them."""

    assets = ("mETH", "fBTC", "MNT", "MI4")
    mode = Mode.SIMULATED

    def __init__(self, seed=0, drift=0.0, volatility=0.01, round_seconds=4 * HOUR):
        self.grid = Grid(20_000 * DAY, round_seconds)
        self._dice, self._drift, self._volatility = random.Random(seed), drift, volatility
        self._prices, self._signals = [dict.fromkeys(self.assets, 100 * PRICE_SCALE)], [()]

    def _reach(self, round_):
        dice, mean = self._dice, self._drift - self._volatility**2 / 2
        while len(self._prices) <= round_:
            last = self._prices[-1]
            self._prices.append({a: int(last[a] * exp(dice.gauss(mean, self._volatility))) for a in self.assets})
            fresh = dice.random() < 0.3 or not self._signals[-1]
            picks = dice.sample(self.assets, dice.randint(1, 4))
            self._signals.append(tuple(Leg(asset, 2_000) for asset in picks) if fresh else self._signals[-1])

    def mark(self, boundary):
        self._reach(boundary)
        return Mark(self.grid.boundary(boundary), self._prices[boundary])

    def signal(self, round_):
        self._reach(round_)
        return Proposal(self._signals[round_], 0.8, "a coin said so")


class Player:
    """A live agent and its learner. On a real market its rule brain gives the signal."""

    def __init__(self, settings, market=None, model=None, archive=None, *, background=False, fee_bps=10):
        self.name, self.market = settings.name, market or Walk()
        self.archive = archive or MemoryArchive()
        grid, assets = self.market.grid, self.market.assets
        rails = Rails(settings.max_leg_bps, settings.max_daily_loss_bps)
        self.profile = Profile(
            self.name, settings.persona, settings.strategy, None, self.market.mode, grid.round_seconds, fee_bps, *rails
        )
        self.signal = getattr(self.market, "signal", self._rule_signal)
        self.tactics = Tactics(settings.params.as_params(), assets, rails.max_leg_bps, grid.round_seconds)
        self.vault = Vault(grid, fee_bps, rails)
        self.new_learner = lambda: Learner(
            self.profile, settings, self.tactics, grid, assets, CAPITAL_USD, model, self.archive, background=background
        )
        self.learner = self.new_learner()
        self.sealed, self.decided, self.crossings, self.twin_crossings = {}, 0, [], []
        self._opened = None

    @property
    def return_bps(self):
        return to_bps(self.crossings[-1].share_price - WAD)

    @property
    def statuses(self):
        return [review.status for review in self.archive.reviews]

    def _rule_signal(self, round_):
        market, tactics = self.market.snapshot(round_), self.tactics
        situation = Situation(self.profile, round_, market, tactics.position, tactics.params.max_positions, 0, 1)
        return RuleBrain(self.profile.strategy).decide(situation)

    def decide(self, round_):
        tactics = self.tactics
        tactics.params = self.learner.params
        proposal = self.signal(round_) if tactics.due(round_) else None
        verdict = tactics.decide(round_, proposal) if proposal else tactics.hold()
        if verdict.status in SEALABLE:
            self.sealed[round_] = verdict.legs
        self.decided = round_
        self.learner.observe(round_, proposal)

    def cross(self, boundary, state=Boundary.MARKED):
        prices, held = self.market.mark(boundary + (state is Boundary.SKIPPED)).prices, self.vault.legs
        deposit_usd = 0 if self.crossings else CAPITAL_USD - STAKE_USD
        crossing = self.vault.cross(boundary, prices, self.sealed.pop(boundary, None), deposit_usd, 0, state)
        overrule(self.tactics, boundary, self.vault.legs, self.decided)
        result = None
        if self.crossings:
            opening, (turnover, book_usd) = self.crossings[-1], self._opened
            return_wad = return_between(opening.share_price, crossing.share_price)
            result = RoundResult(
                boundary - 1, held, return_wad, turnover, opening.fee_usd, book_usd * return_wad // WAD
            )
        self._opened = (turnover_bps(held, self.vault.legs), self.vault.managed_usd)
        self.crossings.append(crossing)
        self.twin_crossings.append(self.learner.cross(boundary, prices, state, result))

    def poll(self, round_, context=Public):
        return self.learner.poll(round_, self.market.grid.boundary(round_), context)

    def play(self, last_round, context=Public):
        for round_ in range(len(self.crossings) + 1, last_round + 1):
            self.decide(round_)
            self.cross(round_)
            self.poll(round_, context)
        return self


def duel(players, last_round):
    """Play side by side, with a shared scoreboard and troll box. Returns the troll box."""
    taunts = []

    def public():
        return Public([(player.name, player.return_bps) for player in players], taunts[-6:])

    for round_ in range(1, last_round + 1):
        for player in players:
            player.decide(round_)
            player.cross(round_)
        for player in players:
            if player.poll(round_, public):
                taunts += [(player.name, text) for said_in, text in player.archive.taunts[-1:] if said_in == round_]
    return taunts


def stored_battle(store, names):
    """Add a battle and its agents, with blanks wherever these tests do not look, and return its id."""

    def blanks(table):
        required = [column for column in table.c if not column.nullable and column.name != "id"]
        return {c.name: {} if isinstance(c.type, JSON) else "" if isinstance(c.type, Text) else 1 for c in required}

    with store.write() as db:
        battle_id = db.scalar(insert(battles).values(blanks(battles)).returning(battles.c.id))
        db.execute(insert(agents), [blanks(agents) | {"battle_id": battle_id, "name": name} for name in names])
    return battle_id
