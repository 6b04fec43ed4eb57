"""A brain of the user's own, loaded by import path."""

import importlib
import sys
import threading
import time
from pathlib import Path
from typing import Any

from agent.brain.answer import describe, failure, read_answer
from agent.brain.base import Situation
from agent.brain.reply import ReplyError
from agent.decision import Proposal, Source, Status
from agent.errors import MettleError
from agent.text import tidy

_QUICK_SECONDS = 0.002


class CustomBrain:
    """Wraps a class with `decide(situation)`. What it returns is checked as a model's reply is."""

    source = Source.CUSTOM

    def __init__(self, import_path: str, *, backtest: bool = False) -> None:
        self.label = import_path
        self.is_quick = False
        """In a backtest, whether its last answer came so soon that a thread would cost more than the thinking."""
        self._backtest = backtest
        self._strategy = _load(import_path)
        self._busy = threading.Lock()

    def decide(self, situation: Situation) -> Proposal:
        # The class need not be thread-safe, and one that hangs must not gather a thread each round.
        if not self._busy.acquire(blocking=False):
            return failure(Status.TIMED_OUT, "still working on an earlier round")
        started = time.monotonic()
        try:
            # A copy, because its rivals read the same snapshot.
            answer = self._strategy.decide(situation._replace(market=dict(situation.market)))
            return read_answer(_members(answer), situation.market)
        except ReplyError as error:
            return failure(error.status, str(error))
        except (Exception, SystemExit) as error:
            return failure(Status.BRAIN_ERROR, describe(error))
        finally:
            self.is_quick = self._backtest and time.monotonic() - started < _QUICK_SECONDS
            self._busy.release()


def _members(answer: object) -> dict[str, Any]:
    if isinstance(answer, dict):
        return answer
    if not isinstance(answer, Proposal):
        raise ReplyError(Status.MALFORMED, f"decide returned {type(answer).__name__}, not a Proposal or a dict")
    if answer.status is not Status.DECIDED:
        raise ReplyError(Status.BRAIN_ERROR, str(answer.rationale))
    legs = [{"asset": asset, "sizeBps": size_bps} for asset, size_bps in answer.legs]
    return {"legs": legs, "conviction": answer.conviction, "rationale": answer.rationale}


def _load(import_path: str) -> Any:
    module, _, name = import_path.replace(":", ".").rpartition(".")
    # Last, so that a file in the current directory cannot replace an installed package.
    if (directory := str(Path.cwd())) not in sys.path:
        sys.path.append(directory)
    try:
        strategy = getattr(importlib.import_module(module), name)()
    except (Exception, SystemExit) as error:
        raise MettleError(tidy(f"cannot load the brain {import_path}: {describe(error)}")) from error
    if not callable(getattr(strategy, "decide", None)):
        raise MettleError(f"the brain {import_path} has no method decide(situation)")
    return strategy
