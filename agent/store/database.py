"""Opens the store, and writes rows the same way on SQLite and Postgres."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Table

from agent.store import engines, migrations
from agent.store.engines import StoreError

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

__all__ = ["Store", "StoreError", "insert_new", "upsert"]


class Store:
    """One database, safe to share between threads and processes. Opening it creates or upgrades its tables."""

    def __init__(self, url: str) -> None:
        place = engines.locate(url)
        self._writer = engines.writer(place)
        self._viewer = engines.viewer(place)
        try:
            with self.read() as db:
                current = migrations.is_current(db)
            if not current:
                with self.write() as db:
                    migrations.upgrade(db)
        except BaseException:
            self.close()
            raise

    def write(self) -> AbstractContextManager[Connection]:
        """One transaction: all of it is saved, or none. SQLite has one writer at a time, so never nest two."""
        return engines.transaction(self._writer, "write")

    def read(self) -> AbstractContextManager[Connection]:
        """A view of one moment, which cannot write and keeps no writer waiting."""
        return engines.transaction(self._viewer, "read")

    def close(self) -> None:
        # The writer goes last: only it can fold SQLite's log back into the one file.
        self._viewer.dispose()
        self._writer.dispose()


def upsert(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same columns. Where the primary key is taken, overwrite those columns."""
    changing = [name for name in rows[0] if not table.c[name].primary_key] if rows else []
    if not changing:
        insert_new(db, table, rows)
        return
    insert = _insert(db, table)
    changes = {name: insert.excluded[name] for name in changing}
    db.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes), rows)


def insert_new(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same columns. Where the primary key is taken, keep the row that is there."""
    if rows:
        db.execute(_insert(db, table).on_conflict_do_nothing(), rows)


def _insert(db: Connection, table: Table) -> "postgresql.Insert | sqlite.Insert":
    # The Postgres dialect is slow to import, and most homes never need it.
    if db.dialect.name == "postgresql":
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)
    from sqlalchemy.dialects import sqlite

    return sqlite.insert(table)
