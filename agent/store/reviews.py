"""Saves a review, its taunt and the learner that it leaves, as one."""

from collections.abc import Callable
from typing import Any, Protocol

from sqlalchemy import update

from agent.store import memories, messages
from agent.store.database import Store, upsert
from agent.store.tables import agents, reviews

TOPIC = "learner"


class Row(Protocol):
    def row(self) -> dict[str, Any]: ...


class StoredArchive:
    def __init__(self, store: Store, battle_id: int, agent: str) -> None:
        self._store, self._battle_id, self._agent = store, battle_id, agent

    def save(self, review: Row, taunt: str, state: Callable[[], dict[str, Any]]) -> None:
        battle_id, agent, row = self._battle_id, self._agent, review.row()
        with self._store.write() as db:
            # A commit whose answer was lost is tried again, and must not fail on its own row.
            upsert(db, reviews, [{"battle_id": battle_id, "agent": agent, **row}])
            if taunt:
                messages.post(db, battle_id, agent, row["round"], "taunt", row["source"], taunt, row["at"])
            db.execute(
                update(agents)
                .filter_by(battle_id=battle_id, name=agent)
                .where(agents.c.versions < row["version"])
                .values(versions=row["version"])
            )
            memories.remember(db, battle_id, agent, TOPIC, state())
