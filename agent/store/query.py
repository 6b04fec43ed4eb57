"""What the dashboard may ask of the store, whichever way it is reached."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from sqlalchemy import JSON, Column, Table

from agent.store.tables import PUBLIC
from agent.store.types import Amount

Row = dict[str, Any]

_TABLES = {table.name: table for table in PUBLIC}
_NONE: Mapping[str, Any] = MappingProxyType({})


class Query(NamedTuple):
    """A request whose every name has been checked."""

    table: Table
    columns: list[str]
    where: Mapping[str, object]
    among: Mapping[str, Sequence[object]]
    at_least: Mapping[str, object]
    at_most: Mapping[str, object]
    descending: dict[str, bool]
    """The columns to sort by, in order. They include the primary key, so no two rows tie."""
    limit: int | None


class Reader(ABC):
    """Reads the public tables. Safe to share between threads."""

    def rows(
        self,
        table: str,
        *,
        where: Mapping[str, object] = _NONE,
        among: Mapping[str, Sequence[object]] = _NONE,
        at_least: Mapping[str, object] = _NONE,
        at_most: Mapping[str, object] = _NONE,
        columns: Sequence[str] | None = None,
        order: Sequence[str] = (),
        limit: int | None = None,
    ) -> list[Row]:
        """The rows that meet every condition; `StoreError` if the store is out of reach.

        `where` is equality, with None for null. In `order`, "-round" descends and nulls come last. Ties, and rows
        with no order asked, go by round and then by the rest of the primary key.
        """
        if table not in _TABLES:
            raise ValueError(f"{table} is not a public table")
        source = _TABLES[table]
        descending = {name.removeprefix("-"): name.startswith("-") for name in order}
        for name in (*where, *among, *at_least, *at_most, *descending):
            if isinstance(_column(source, name).type, Amount | JSON):
                raise ValueError(f"{table}.{name} is stored as text, so it cannot be compared or sorted")
        for key in sorted(source.primary_key, key=lambda column: column.name not in ("battle_id", "round")):
            descending.setdefault(key.name, False)
        chosen = [_column(source, name).name for name in columns or source.c.keys()]
        if (limit is not None and limit <= 0) or any(len(values) == 0 for values in among.values()):
            return []
        return self._fetch(Query(source, chosen, where, among, at_least, at_most, descending, limit))

    @abstractmethod
    def _fetch(self, query: Query) -> list[Row]: ...

    @abstractmethod
    def close(self) -> None: ...


def _column(table: Table, name: str) -> Column[Any]:
    if name not in table.c:
        raise ValueError(f"{table.name} has no column {name}")
    return table.c[name]
