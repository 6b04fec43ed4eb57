"""An arena on a separate anvil, with its feeds and keys, and the people who use it: in this process or in their own.

The chain's clock stands far in the future and moves only when a test moves it. Runners follow a chain that is ahead of
the wall clock, so a window stays open for as long as the slowest process needs.
"""

import json
import math
import multiprocessing
import os
import signal
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from types import SimpleNamespace
from unittest.mock import patch

from eth_account import Account
from eth_utils import keccak
from sqlalchemy import select

from agent.battle.plan import Flags
from agent.cli import main
from agent.cli.logs import logging_to
from agent.home import Home
from agent.run.lifecycle import resolve_plan
from agent.run.runner import Runner
from agent.run.session import Options, find_arena, open_market, open_session
from agent.run.team import Team
from agent.run.venue import connect_arena
from agent.settings.network import NetworkSettings
from agent.store.database import Store
from agent.units import DAY, HOUR, MINUTE
from support import commands
from support.feeds import LEVELS
from support.forge import Arena, deploy_to, scratch_deployment
from support.http import Response, serve
from support.nodes import separate_anvil
from support.waiting import PATIENCE_SECONDS, wait_for

START = 46_300 * DAY + HOUR
ROUND_SECONDS = 60
PRICED, DECIDING, LAST_TRY = 3, 26, 36
"""Seconds into a round: its opening prices are final; agents think; a feed that still fails has cost the decision."""
NAMES = ("operator", "keeper", "outsider", "rival", "depositor", "reporter 1", "reporter 2", "reporter 3")
KEYS = {name: Account.from_key(keccak(text=f"a test's key for the {name}")) for name in NAMES}
LONG = '{ provider = "python", import_path = "support.strategies:Long" }'
_SLOW_IMPORTS = [
    "agent.run.session",
    "agent.chain.hosted",
    "agent.market.live",
    "agent.cli.broadcast",
    "psycopg",
    "pytest",
]


def secret(*names):
    return ",".join(KEYS[name].key.to_0x_hex() for name in names)


OPERATOR = {"METTLE_OPERATOR_KEY": secret("operator"), "METTLE_REPORTER_KEYS": secret("reporter 1", "reporter 2")}
"""The environment of one process that does it all."""


def agent(name="Momentum Alpha", brain=LONG, more=""):
    return f'[[agents]]\nname = "{name}"\nbrain = {brain}\n{more}\n'


def rising(coin, at):
    """For `feeds.price`: half a percent a round, which soon earns a long agent a weight."""
    return round(LEVELS[coin] * math.exp(0.005 * max(-100, min((at - START) / ROUND_SECONDS, 100))), 6)


def without_boundary(feeds, at):
    """Leave the feeds with no price for the boundary at this time."""
    feeds.coingecko.status = 500
    feeds.bybit.edit = lambda _, candles: [candle for candle in candles if int(candle[0]) != (at - MINUTE) * 1_000]


def rows(store, table, **where):
    with store.read() as db:
        return db.execute(select(table).filter_by(**where).order_by(*table.primary_key)).all()


@contextmanager
def webhook():
    """Yield a server's URL and the alerts that it has taken. It refuses them while `status` is an error."""

    def answer(request):
        if hook.status == 200:
            hook.alerts.append(request.json)
        return Response(f"you called {hook.url}", hook.status)

    hook = SimpleNamespace(status=200, alerts=[])
    with serve(answer) as url, patch("agent.run.alerts._TIMEOUT_SECONDS", PATIENCE_SECONDS):
        hook.url = f"{url}/hooks/webhook-token-0123456789"
        yield hook


@contextmanager
def public_arena():
    """Deployed by `forge script Deploy`, with 2-of-3 reporters, in round 0."""
    reporters = [key.address for name, key in KEYS.items() if name.startswith("reporter")]
    terms = {"operator": KEYS["operator"].address, "reporters": reporters, "quorum": 2, "min_epochs": 1}
    with separate_anvil("--timestamp", str(START)) as anvil, scratch_deployment() as path:
        anvil.rpc("anvil_setBlockTimestampInterval", 0)
        deploy_to(anvil, path, round_seconds=ROUND_SECONDS, **terms)
        for name, key in KEYS.items():
            if not name.startswith("reporter"):
                anvil.fund(key.address)
        anvil.mine(10, 0)  # Confirmations, for the tests that ask for some.
        yield Arena(anvil, path)


def _run_command(words, environment, folder, log):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    with log.open("a") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    with unhurried():
        sys.exit(main(words))


class Process:
    """`mettle` in a process of its own. It is forked from one that has done the imports and nothing else."""

    def __init__(self, words, environment, folder, log):
        self._log = log
        log.touch()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_SLOW_IMPORTS)
        arguments = [*map(str, words)], os.environ | environment, folder, log
        self._process = context.Process(target=_run_command, args=arguments)
        self._process.start()

    @property
    def code(self):
        return self._process.exitcode

    @property
    def output(self):
        return self._log.read_text()

    def finish(self):
        wait_for(lambda: self.code is not None)
        return self.code

    def stop(self, how=signal.SIGTERM):
        if self.code is None:
            os.kill(self._process.pid, how)
        return self.finish()


class Player:
    """A run in this process, a step at a time."""

    def __init__(self, session, store):
        self.venue, self.store = session.venue, store
        self.runner = Runner(session.venue, session.plan, session.market, session.roles, self)

    def progress(self, battle, names):
        pass

    def reviewed(self, name, review):
        pass

    def step(self):
        return self.runner.step(lambda: False)

    def rows(self, table, **where):
        return rows(self.store, table, **where)


@contextmanager
def unhurried():
    """In this process a step takes no time on the battle's clock, and nothing gives way because the machine is slow."""
    now, play = time.time(), Team.play

    def play_at_leisure(team, round_, at, think_seconds, seal_by):
        play(team, round_, at, think_seconds + PATIENCE_SECONDS, seal_by and seal_by + PATIENCE_SECONDS)

    with (
        patch.object(Team, "play", play_at_leisure),
        patch("agent.market.feed.TIMEOUT_SECONDS", PATIENCE_SECONDS),
        patch("agent.run.venue.time", SimpleNamespace(time=lambda: now)),
        patch("agent.run.runner._SHORTEST_CHORE_SECONDS", PATIENCE_SECONDS),
        patch("agent.run.keeper._LIVE_TURN_SECONDS", PATIENCE_SECONDS),
    ):
        yield


@contextmanager
def playing(home, flags, environment=None, **options):
    home = Home(home)
    with ExitStack() as stack:
        with patch.dict(os.environ, environment or {}):
            plan = resolve_plan(home, flags)
            arena = find_arena(plan)
            stack.enter_context(logging_to(home))
            store = stack.enter_context(closing(Store(home.store_url)))
            wanted = Options(**options or {"loop": True})
            session = stack.enter_context(open_session(home, store, plan, open_market(plan, arena), arena, wanted))
            player = Player(session, store)
        stack.callback(player.runner.close)
        yield player


class World:
    """`folder` is everyone's working directory, and holds `deployed.json` and each one's home."""

    def __init__(self, deployed, feeds, folder, stack):
        self.anvil, self.feeds, self.folder, self._stack = deployed.anvil, feeds, folder, stack
        self.deployment, self.url, self.time = deployed.deployment, deployed.anvil.url, START
        (folder / "deployed.json").write_text(json.dumps(self.deployment))
        feeds.now, feeds.price = lambda: self.time, rising

    @cached_property
    def arena(self):
        """Read with no proxy in between."""
        return connect_arena(NetworkSettings(rpc_urls=(self.anvil.url,), deployment=self.folder / "deployed.json"))

    def vault(self, name):
        return self.arena.vault(next(one.vault for one in self.arena.fetch_agents() if one.name == name))

    def move_to(self, round_, seconds):
        self.time = START + round_ * ROUND_SECONDS + seconds
        self.anvil.rpc("evm_mine", self.time)

    def play(self, rounds, *players):
        """In each of these rounds, settle the boundary that opens it and decide the next."""
        for round_ in rounds:
            self.move_to(round_, DECIDING)
            for player in players:
                player.step()

    def config(self, who, text=None):
        """Someone's settings, which always point at the loopback feeds. With no text, those of the last time."""
        path = self.folder / f"{who}.toml"
        if text is not None or not path.exists():
            path.write_text(f"{text or ''}\n{self.feeds.toml}")
        return path

    def flags(self, who, text=None):
        return "--config", self.config(who, text), "--network", self.url, "--home", self.folder / who

    def player(self, who, environment, text=None, **options):
        flags = Flags(self.config(who, text), network=[self.url])
        return playing(self.folder / who, flags, environment, **options)

    def attempt(self, who, environment, *words, text=None):
        with patch.dict(os.environ, environment):
            return commands.attempt(*words, *self.flags(who, text))

    def mettle(self, who, environment, *words, text=None):
        ran = self.attempt(who, environment, *words, text=text)
        assert ran.code == 0, ran.out + ran.err
        return ran.out

    def start(self, who, environment, *words, text=None):
        log = self.folder / f"{who}-{len(list(self.folder.glob('*.out')))}.out"
        process = Process([*words, *self.flags(who, text)], environment, self.folder, log)
        self._stack.callback(process.stop, signal.SIGKILL)
        return process
