"""Opens the store, and writes rows the same way on SQLite and Postgres."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, Executable, Table, bindparam, update

from agent.store import engines, migrations
from agent.store.engines import StoreError

__all__ = ["Store", "StoreError", "insert_new", "update_rows", "upsert"]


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
    if rows:
        db.execute(_insert(db.dialect.name, table, tuple(rows[0])), rows)


def insert_new(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same columns. Where the primary key is taken, keep the row that is there."""
    if rows:
        db.execute(_insert(db.dialect.name, table, ()), rows)


def update_rows(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """Write these columns of existing rows, found by their primary key, and leave the rest to whoever keeps them."""
    keys = [column.name for column in table.primary_key]
    if rows:
        values = [{name: row[name] for name in columns} | {f"key_{key}": row[key] for key in keys} for row in rows]
        db.execute(_update(table), values)


# Statements are kept, because building one costs more than running it.
@cache
def _insert(dialect: str, table: Table, overwritten: tuple[str, ...]) -> Executable:
    # By name, since the Postgres dialect is slow to import and most homes never need it.
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    changes = {name: insert.excluded[name] for name in overwritten if not table.c[name].primary_key}
    statement: Executable = insert.on_conflict_do_nothing()
    if changes:
        statement = insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
    return statement


@cache
def _update(table: Table) -> Executable:
    return update(table).where(*(column == bindparam(f"key_{column.name}") for column in table.primary_key))
