"""A mirror's orders, and its account of the wallet."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import func, select

from agent.store import memories
from agent.store.database import Store, upsert
from agent.store.tables import mirror_orders

TOPIC = "mirror"


class OrderRow(NamedTuple):
    round: int
    asset: str
    state: str
    amount_usd: int
    detail: dict[str, Any]
    wall_at: int


class StoredOrders:
    def __init__(self, store: Store, battle_id: int, agent: str) -> None:
        self._store, self._battle_id, self.agent = store, battle_id, agent

    def wallet(self) -> Any | None:
        with self._store.read() as db:
            return memories.recall(db, self._battle_id, self.agent, TOPIC)

    def save(self, order: OrderRow, wallet: dict[str, Any]) -> None:
        """Write an order, over any earlier state of it, together with the wallet that it leaves."""
        with self._store.write() as db:
            upsert(db, mirror_orders, [{"battle_id": self._battle_id, "agent": self.agent, **order._asdict()}])
            memories.remember(db, self._battle_id, self.agent, TOPIC, wallet)

    def count_since(self, wall_at: int, states: Collection[str]) -> int:
        """The agent's orders in these states, in any battle: a quota belongs to the key, which outlives a battle."""
        orders = mirror_orders.c
        recent = select(func.count()).where(
            orders.agent == self.agent, orders.wall_at > wall_at, orders.state.in_(states)
        )
        with self._store.read() as db:
            return db.scalar(recent) or 0
