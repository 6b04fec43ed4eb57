"""Connections to SQLite and Postgres, and what their failures mean to a user."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, exc, make_url

from agent.errors import MettleError
from agent.text import one_line, redact

BUSY_SECONDS = 30
"""How long a writer waits for another to finish."""

_SQLITE = "sqlite:///"
_POSTGRES = ("postgres", "postgresql", "postgresql+psycopg")
_LIBPQ_DEFAULTS = {
    "application_name": "mettle",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    # Without these, a connection that drops silently is waited on for hours.
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


class StoreError(MettleError):
    """The store cannot be read or written. Whatever transaction was open has been rolled back."""


def locate(url: str) -> Path | URL:
    """The SQLite file or the Postgres database that a URL names. No error quotes the URL, which may hold a password."""
    if url in ("sqlite://", _SQLITE, f"{_SQLITE}:memory:"):
        raise StoreError("the store has to be on disk; name a file, as in sqlite:///mettle.db")
    if url.startswith(_SQLITE):
        # Taken letter for letter: a home's path may hold ?, # or %.
        return Path(url.removeprefix(_SQLITE)).absolute()
    if url.partition("://")[0] not in _POSTGRES:
        raise StoreError("the database URL must start with sqlite:///, postgresql:// or postgres://")
    if url.count("@") > 1:
        raise StoreError("the database URL has more than one @; write one in a name or password as %40")
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise StoreError("the database URL should look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE") from None
    return parsed.set(drivername="postgresql+psycopg", query={**_LIBPQ_DEFAULTS, **parsed.query})


def writer(place: Path | URL) -> Engine:
    if isinstance(place, URL):
        return _postgres(place)
    try:
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            place.touch(mode=0o600, exist_ok=False)
    except (FileExistsError, NotADirectoryError):
        raise StoreError(one_line(f"cannot keep the store in {place.parent}: that is not a folder")) from None
    except OSError as error:
        raise StoreError(one_line(f"cannot create the store at {place}: {error.strerror}")) from None
    # IMMEDIATE queues for the write lock at once. A transaction that read first would fail instead of waiting.
    engine = _sqlite(place, "rw", "BEGIN IMMEDIATE")
    event.listen(engine, "connect", _make_durable)
    return engine


def viewer(place: Path | URL) -> Engine:
    """An engine that cannot write, and whose every transaction sees one moment."""
    if isinstance(place, URL):
        return _postgres(place).execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
    # Connections are short-lived, so that a dashboard left open follows a home that is deleted and made again.
    return _sqlite(place, "ro", "BEGIN", recycle_seconds=2)


@contextmanager
def transaction(engine: Engine, action: str) -> Iterator[Connection]:
    """A transaction in which any failure of the database becomes `StoreError`. `action` is "read" or "write"."""
    try:
        with engine.begin() as connection:
            yield connection
    except (exc.DBAPIError, exc.TimeoutError) as error:
        url = engine.url
        where = url.database if engine.name == "sqlite" else f"{url.host or 'localhost'}/{url.database or ''}"
        raise StoreError(one_line(redact(f"cannot {action} the store at {where}: {_cause(error)}"))) from None


def _cause(error: exc.DBAPIError | exc.TimeoutError) -> str:
    """Postgres quotes the offending values after the first line, and in the first line of a data error."""
    if isinstance(error, exc.TimeoutError):
        return "all of its connections are in use"
    if isinstance(error, exc.DataError):
        return f"a value does not fit its column ({type(error.orig).__name__})"
    return str(error.orig).partition("\n")[0]


def _postgres(url: URL) -> Engine:
    try:
        # A pooler in transaction mode cannot keep prepared statements.
        return create_engine(url, connect_args={"prepare_threshold": None}, pool_pre_ping=True, hide_parameters=True)
    except exc.ArgumentError as error:
        raise StoreError(one_line(redact(f"the database URL has a wrong option: {error}"))) from None


def _sqlite(path: Path, mode: str, begin: str, recycle_seconds: int = -1) -> Engine:
    def connect() -> sqlite3.Connection:
        address = f"{path.as_uri()}?mode={mode}"
        return sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        creator=connect,
        poolclass=QueuePool,
        max_overflow=-1,
        pool_recycle=recycle_seconds,
        hide_parameters=True,
    )
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine


def _make_durable(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # When two processes switch a new file at once, SQLite refuses one without waiting.
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
