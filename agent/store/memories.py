"""The state that lets an agent resume where it stopped."""

from typing import Any

from sqlalchemy import Connection, insert, select, update

from agent.store.tables import memories


def recall(db: Connection, battle_id: int, agent: str, topic: str) -> Any | None:
    return db.scalar(select(memories.c.state).filter_by(battle_id=battle_id, agent=agent, topic=topic))


def remember(db: Connection, battle_id: int, agent: str, topic: str, state: Any) -> None:
    key = {"battle_id": battle_id, "agent": agent, "topic": topic}
    if not db.execute(update(memories).filter_by(**key).values(state=state)).rowcount:
        db.execute(insert(memories).values(**key, state=state))
