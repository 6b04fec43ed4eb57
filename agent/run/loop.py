"""Repeats the runner's step, on the virtual clock or the wall clock, until the battle ends or the user stops it."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import schedule

from agent.battle.health import HEARTBEAT_SECONDS
from agent.chain.errors import NodeError
from agent.errors import MettleError
from agent.run.failures import FATAL, Setbacks
from agent.run.runner import Runner
from agent.run.venue import Venue
from agent.store import battles
from agent.store.database import StoreError
from agent.store.leases import Lease

log = logging.getLogger(__name__)

_VIRTUAL_TRIES = 3


class Loop:
    def __init__(self, venue: Venue, lease: Lease, start_runner: Callable[[], Runner], pace_seconds: float) -> None:
        self._venue, self._lease, self._start_runner, self._pace_seconds = venue, lease, start_runner, pace_seconds
        self._runner: Runner | None = start_runner()
        self._stop = threading.Event()
        self._ended = False
        self._setbacks = Setbacks()

    def run(self) -> bool:
        """True when the battle has ended, False when the user stopped the loop."""
        try:
            with _stopping_on_signals(self._stop), self._heartbeat():
                self._run_live() if self._venue.battle.is_live else self._run_virtual()
        finally:
            if self._runner:
                self._runner.close()
        return self._ended

    def _run_virtual(self) -> None:
        """Time stands still until a step succeeds, so a failure costs no round and changes no result."""
        venue, failures = self._venue, 0
        assert venue.local is not None
        while True:
            error = self._attempt(self._step)
            failures = failures + 1 if error else 0
            if failures == _VIRTUAL_TRIES:
                raise MettleError(f"the same round failed {failures} times, so the run stops: {error}") from error
            if self._ended or self._stop.wait(self._pace_seconds):
                return
            if not error:
                grid = venue.battle.grid
                venue.local.advance_to(grid.boundary(grid.round_at(venue.read_clock()) + 1))

    def _run_live(self) -> None:
        scheduler = schedule.Scheduler()
        poll_seconds = min(max(self._venue.battle.round_seconds // 30, 2), 15)
        scheduler.every(poll_seconds).seconds.do(self._attempt, self._step)
        scheduler.every().second.do(self._attempt, Runner.review)
        scheduler.run_all()
        while not self._ended and not self._stop.wait(min(max(scheduler.idle_seconds or 0, 0), 1)):
            # The scheduler goes by local time, and would sleep for an hour when the clocks go back.
            scheduler.run_all() if _longest_wait_seconds(scheduler) > poll_seconds else scheduler.run_pending()

    def _step(self, runner: Runner) -> None:
        self._ended = runner.step(self._stop.is_set)
        self._setbacks.clear("the round")

    def _attempt(self, action: Callable[[Runner], None]) -> Exception | None:
        """Log a failure and go on, unless going on could do harm."""
        self._lease.check()
        try:
            self._runner = self._runner or self._start_runner()
            action(self._runner)
        except FATAL:
            raise
        except MettleError as error:
            if isinstance(error, NodeError) and self._venue.local:
                raise MettleError(
                    f"the local chain has stopped; the same command resumes the battle ({error})"
                ) from error
            self._setbacks.note("the round", error)
            return error
        except Exception as error:
            log.critical("the round broke, and will be tried again from the store: %r", error, exc_info=True)
            runner, self._runner = self._runner, None
            if runner:
                runner.close()
            return error
        return None

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        """From a thread, because a step may wait minutes for a model or a confirmation."""
        done = threading.Event()

        def beat() -> None:
            with self._venue.store.write() as db:
                battles.change(db, self._venue.battle.id, heartbeat_at=int(time.time()))

        def keep_beating() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                try:
                    beat()
                except StoreError as error:
                    log.error("the heartbeat was not saved: %s", error)

        beat()
        thread = threading.Thread(target=keep_beating, name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def _longest_wait_seconds(scheduler: schedule.Scheduler) -> float:
    """Over all jobs, since one may be scheduled before the clocks change and the next after."""
    now = datetime.now()  # noqa: DTZ005
    return max(((job.next_run or now) - now).total_seconds() for job in scheduler.jobs)


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C lets the step finish. A second stops at once, which is safe too."""

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
