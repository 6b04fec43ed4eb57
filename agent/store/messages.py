"""The troll box and the announcer's commentary."""

from typing import Literal

from sqlalchemy import Connection, select

from agent.store.database import insert_new
from agent.store.tables import messages
from agent.text import one_line, redact

Kind = Literal["taunt", "commentary"]


def post(db: Connection, battle_id: int, agent: str, round_: int, kind: Kind, source: str, text: str, at: int) -> None:
    """Add a message. An agent has one of each kind in a round, and the first stands, so a resumed round is safe."""
    key = {"battle_id": battle_id, "agent": agent, "round": round_, "kind": kind}
    insert_new(db, messages, [{**key, "source": source, "text": one_line(redact(text)), "at": at}])


def recent_taunts(db: Connection, battle_id: int, limit: int) -> list[tuple[str, str]]:
    """Who said what, for the newest `limit` taunts, oldest first."""
    newest = (
        select(messages.c.agent, messages.c.text)
        .filter_by(battle_id=battle_id, kind="taunt")
        .order_by(messages.c.round.desc(), messages.c.at.desc(), messages.c.agent.desc())
        .limit(limit)
    )
    return [(agent, text) for agent, text in reversed(db.execute(newest).all())]
