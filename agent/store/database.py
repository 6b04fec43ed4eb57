"""Opens the store."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, create_engine

from agent.errors import MettleError
from agent.store.tables import metadata


class StoreError(MettleError):
    """The store cannot be read or written. Whatever transaction was open has been rolled back."""


class Store:
    """One database, safe to share between threads."""

    def __init__(self, url: str) -> None:
        self._engine = create_engine(url)
        metadata.create_all(self._engine)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction: all of it is saved, or none."""
        with self._engine.begin() as connection:
            yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            yield connection

    def close(self) -> None:
        self._engine.dispose()
