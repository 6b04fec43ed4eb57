"""Keeps two runners from doing the same job.

A lease is a row, because a lock held by a connection does not survive a pooler in transaction mode.
"""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from pathlib import Path

import psutil
from pydantic import BaseModel
from sqlalchemy import Connection, delete, select, text, update

from agent.errors import MettleError
from agent.store.database import Store, StoreError, upsert
from agent.store.engines import BUSY_SECONDS
from agent.store.tables import leases
from agent.text import one_line

LEASE_SECONDS = 30.0
"""How long a lease outlives its last renewal."""

log = logging.getLogger(__name__)


class LeaseHeldError(MettleError):
    """Another runner has the lease."""


class LeaseLostError(MettleError):
    """The lease ran out, and another runner took it."""


class _Holder(BaseModel):
    host: str
    pid: int
    pid_space: str
    started: float | None
    token: str
    """Tells apart two holds by one process."""

    def is_known_dead(self) -> bool:
        return self.pid_space == _pid_space() and _started(self.pid) != self.started


class Lease:
    def __init__(self, store: Store, names: Sequence[str]) -> None:
        self._store = store
        self._names = sorted(set(names))
        pid = os.getpid()
        self._holder = _Holder(
            host=socket.gethostname(),
            pid=pid,
            pid_space=_pid_space(),
            started=_started(pid),
            token=secrets.token_hex(8),
        ).model_dump_json()
        self._mine = leases.c.holder == self._holder
        self._renewed_at = time.time()  # the wall clock, which also counts while a laptop sleeps
        self._lost = False

    def check(self) -> None:
        """Raise unless the lease is still held. It may write to the store, so call it outside a transaction."""
        if not self._lost and abs(time.time() - self._renewed_at) > LEASE_SECONDS / 2:
            self._renew()
        if self._lost:
            raise LeaseLostError("another runner took over while this one was paused or cut off from the store")

    def _take(self) -> None:
        with self._store.write() as db:
            now = _take_turn(db)
            for name, held_by, expires_at in db.execute(select(leases).where(leases.c.name.in_(self._names))).all():
                holder = _Holder.model_validate_json(held_by)
                if expires_at > now and not holder.is_known_dead():
                    raise LeaseHeldError(_refusal(name, holder, expires_at - now))
            terms = {"holder": self._holder, "expires_at": now + LEASE_SECONDS}
            upsert(db, leases, [{"name": name, **terms} for name in self._names])

    def _renew(self) -> None:
        asked_at = time.time()
        with self._store.write() as db:
            renewal = update(leases).where(self._mine).values(expires_at=_take_turn(db) + LEASE_SECONDS)
            if db.execute(renewal).rowcount < len(self._names):
                self._lost = True
        self._renewed_at = asked_at

    def _keep_renewing(self, done: threading.Event) -> None:
        while not self._lost and not done.wait(LEASE_SECONDS / 6):
            try:
                self._renew()
            except StoreError as error:
                log.warning("the runner's lease was not renewed: %s", error)

    def _release(self, failure_level: int) -> None:
        try:
            with self._store.write() as db:
                db.execute(delete(leases).where(self._mine))
        except StoreError as error:
            log.log(failure_level, "the runner's lease is left to run out: %s", error)


@contextmanager
def hold(store: Store, names: Sequence[str]) -> Iterator[Lease]:
    """Hold all of `names` until the block ends, or raise `LeaseHeldError` and hold none."""
    lease = Lease(store, names)
    lease._take()
    done = threading.Event()
    renewer = threading.Thread(target=lease._keep_renewing, args=(done,), name="lease", daemon=True)
    renewer.start()
    failure_level = logging.WARNING
    try:
        yield lease
    except StoreError:
        failure_level = logging.INFO  # This error already tells the user that the store has failed.
        raise
    finally:
        done.set()
        renewer.join()
        lease._release(failure_level)


def _take_turn(db: Connection) -> float:
    """Wait until nobody else is changing a lease. Returns the time by the database's clock, which all hosts share."""
    if db.dialect.name == "sqlite":
        return time.time()
    db.execute(text(f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"))
    db.execute(text("LOCK TABLE leases IN EXCLUSIVE MODE"))
    return float(db.execute(text("SELECT extract(epoch FROM clock_timestamp())")).scalar_one())


def _refusal(name: str, holder: _Holder, seconds_left: float) -> str:
    advice = "stop it first"
    if holder.pid_space != _pid_space():
        advice += f", or if it has died, try again in {ceil(seconds_left)} s"
    return one_line(f"another runner (process {holder.pid} on {holder.host}) already holds {name}; {advice}")


def _pid_space() -> str:
    """Equal for processes that see each other's ids. Two machines, or two containers, can share a host name."""
    if not psutil.LINUX:
        return socket.gethostname()
    boot = Path("/proc/sys/kernel/random/boot_id")
    return f"{boot.read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"


def _started(pid: int) -> float | None:
    """When a process started, which tells it from a later one with the same id. None if it is dead."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Linux counts from boot, and its idea of when that was moves whenever the clock is set.
        return round(process.create_time() - (psutil.boot_time() if psutil.LINUX else 0), 2)
    except psutil.NoSuchProcess:
        return None
