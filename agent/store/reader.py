"""The dashboard's way into the store. It only reads: it never creates or upgrades a database."""

import os
from pathlib import Path
from typing import Any

from sqlalchemy import Select, inspect, select

from agent.home import Home
from agent.store import engines
from agent.store.engines import StoreError
from agent.store.query import Query, Reader, Row
from agent.text import read_secret

__all__ = ["Reader", "Row", "SqlReader", "StoreError", "open_reader"]


def open_reader(home: Home) -> Reader:
    """Supabase's API when SUPABASE_URL is set, or else the home's own database. Nothing is contacted yet."""
    if url := os.environ.get("SUPABASE_URL", "").strip():
        from agent.store.supabase import SupabaseReader  # slow to import

        return SupabaseReader(url, read_secret("SUPABASE_PUBLISHABLE_KEY", "the project's publishable key"))
    return SqlReader(home.store_url)


class SqlReader(Reader):
    """A store that no runner has created yet reads as empty."""

    def __init__(self, url: str) -> None:
        self._place = engines.locate(url)
        self._engine = engines.viewer(self._place)

    def _fetch(self, query: Query) -> list[Row]:
        if isinstance(self._place, Path) and _is_missing(self._place):
            return []
        with engines.transaction(self._engine, "read") as db:
            if not inspect(db).has_table(query.table.name):
                return []
            return [dict(zip(query.columns, row, strict=True)) for row in db.execute(_statement(query)).all()]

    def close(self) -> None:
        self._engine.dispose()


def _is_missing(path: Path) -> bool:
    """A path that is there but cannot be used is not missing: opening it gives the error."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _statement(query: Query) -> Select[Any]:
    column = query.table.c
    statement = select(*(column[name] for name in query.columns)).where(
        *(column[name] == value for name, value in query.where.items()),
        *(column[name].in_(values) for name, values in query.among.items()),
        *(column[name] >= value for name, value in query.at_least.items()),
        *(column[name] <= value for name, value in query.at_most.items()),
    )
    for name, descending in query.descending.items():
        # To save itself a sort by agent, SQLite would walk a whole battle rather than look up the rounds asked for.
        key = column[name].concat("") if name == "agent" and "round" in query.among else column[name]
        term = key.desc() if descending else key.asc()
        # Asked only where it matters, because it keeps Postgres from reading an index backwards.
        statement = statement.order_by(term.nulls_last() if column[name].nullable else term)
    return statement.limit(query.limit)
