"""Column types that SQLAlchemy lacks."""

from sqlalchemy import Dialect, Text, TypeDecorator


class Amount(TypeDecorator[int]):
    """An integer of any size, kept as text: SQLite would round it, and Supabase's API may send it as a float."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: int | None, dialect: Dialect) -> str | None:
        return None if value is None else str(int(value))

    def process_result_value(self, value: str | None, dialect: Dialect) -> int | None:
        return None if value is None else int(value)
