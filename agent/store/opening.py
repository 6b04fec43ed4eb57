"""Opens a stored battle for a command that only looks at it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from agent.home import Home
from agent.store import battles
from agent.store.battles import Battle
from agent.store.database import Store


@contextmanager
def open_battle(home: Home, battle_id: int | None = None) -> Iterator[tuple[Store, Battle]]:
    """The newest by default. It leaves no store behind where there was none."""
    if not home.has_store:
        raise battles.no_battle(battle_id)
    with closing(Store(home.store_url)) as store:
        with store.read() as db:
            battle = battles.get(db, battle_id)
        yield store, battle
