"""Which failures a run outlives."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from agent.battle.books import MismatchError
from agent.chain.errors import UnconfirmedError
from agent.errors import MettleError
from agent.store.database import StoreError
from agent.store.leases import LeaseLostError

log = logging.getLogger(__name__)

FATAL = (StoreError, LeaseLostError, MismatchError)
"""Going on after one of these could do harm."""


class Setbacks:
    """Keeps one job's failure from the others, and one that lasts from filling the log."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}

    @contextmanager
    def apart(self, job: str) -> Iterator[None]:
        try:
            yield
        except FATAL:
            raise
        except MettleError as error:
            self.note(job, error)
        else:
            self.clear(job)

    def note(self, job: str, error: MettleError) -> None:
        if isinstance(error, UnconfirmedError):
            log.info("%s goes on at the next step: %s", job, error)
            return
        if self._last.get(job) != str(error):
            log.error("%s failed, and will be tried again: %s", job, error)
        self._last[job] = str(error)

    def clear(self, job: str) -> None:
        if self._last.pop(job, None):
            log.info("%s works again", job)
