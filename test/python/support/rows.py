"""Rows for any of the store's tables, with filler in the columns that a test does not care about."""

from sqlalchemy import JSON, Boolean, Double, LargeBinary, Text

_FILLER = {Text: "", Boolean: False, Double: 0.0, JSON: [], LargeBinary: b""}


def row(table, **values):
    """Integers, `battle_id` among them, default to 1."""
    return {column.name: None if column.nullable else _FILLER.get(type(column.type), 1) for column in table.c} | values
