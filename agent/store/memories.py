"""The state that lets an agent resume where it stopped."""

from typing import Any

from sqlalchemy import Connection, bindparam, select

from agent.store.database import upsert
from agent.store.tables import memories

_RECALL = select(memories.c.state).where(*(column == bindparam(column.name) for column in memories.primary_key))


def recall(db: Connection, battle_id: int, agent: str, topic: str) -> Any | None:
    return db.scalar(_RECALL, {"battle_id": battle_id, "agent": agent, "topic": topic})


def remember(db: Connection, battle_id: int, agent: str, topic: str, state: Any) -> None:
    upsert(db, memories, [{"battle_id": battle_id, "agent": agent, "topic": topic, "state": state}])
