"""Plays a command to its end, killing it again and again: `python -m support.kills SEED SPACING MOST WORD...`.

Each kill is a SIGKILL, of the runner or of its anvil, just before or after a write to the store or the chain. Runs are
forked from this process, so that none pays for imports. Prints how many kills there were.
"""

import gc
import importlib
import os
import random
import signal
import sys
from contextlib import contextmanager

import psutil

from agent.chain import endpoint, local
from agent.cli import main
from agent.store import engines

_CHAIN_WRITES = ("eth_sendRawTransactionSync", "evm_mine")
_KILLED_ANVIL = 70


class Fuse:
    def __init__(self, events, kills_anvil):
        self.events, self.kills_anvil, self.burning = events, kills_anvil, True

    def tick(self):
        self.events -= self.burning
        if self.events == 0 and self.burning:
            self.burning = False
            if not (self.kills_anvil and (children := psutil.Process().children(recursive=True))):
                os.kill(os.getpid(), signal.SIGKILL)
            for child in children:
                child.kill()


def _light(fuse):
    transaction, ask, replay = engines.transaction, endpoint.Endpoint.ask, local._replay

    @contextmanager
    def watched_transaction(engine, action):
        with transaction(engine, action) as db:
            yield db
            if action == "write":
                fuse.tick()
        if action == "write":
            fuse.tick()

    def watched_ask(self, method, *params):
        answer = ask(self, method, *params)
        if method in _CHAIN_WRITES:
            fuse.tick()
        return answer

    def unwatched_replay(*args):
        # A replay grows with the battle, and would soon take every kill.
        burning, fuse.burning = fuse.burning, False
        replay(*args)
        fuse.burning = burning

    engines.transaction, endpoint.Endpoint.ask, local._replay = watched_transaction, watched_ask, unwatched_replay


def _run_once(words, fuse):
    """True when the command got to its end."""
    if not (pid := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _light(fuse)
        code = main(words)
        os._exit(_KILLED_ANVIL if code and fuse.events == 0 else code)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if code not in (0, -signal.SIGKILL, _KILLED_ANVIL):
        sys.exit(f"the run failed by itself, with {code}")
    return code == 0


def _has_ended():
    from agent.home import Home
    from agent.store.opening import open_battle

    try:
        with open_battle(Home.find()) as (_, battle):
            return battle.status == "ended"
    except Exception as error:
        if "no battle" in str(error):
            return False
        raise


if __name__ == "__main__":
    seed, spacing, most, *words = sys.argv[1:]
    for module in ("agent.run.session", "agent.cli.broadcast", "agent.cli.dry_run", "agent.market.simulated", "openai"):
        importlib.import_module(module)
    gc.freeze()
    draw, kills = random.Random(int(seed)), 0
    while not _run_once(words, Fuse(draw.randint(1, int(spacing)) if kills < int(most) else -1, draw.random() < 0.25)):
        kills += 1
        if _has_ended():
            break  # The same command would now start the next battle.
    print(kills)
