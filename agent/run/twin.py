"""A learner's twin on the board. It trades on paper, so the agent's own process keeps its rows, not the recorder."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from agent.battle import board
from agent.battle.board import Row
from agent.ledger import Crossing, Prices
from agent.store import memories
from agent.store.database import insert_new, update_rows
from agent.store.tables import agents, results

_TOPIC = "twin"


@dataclass(slots=True)
class TwinRecord:
    battle_id: int
    agent: str
    boundary: int
    """The last that it crossed."""
    crossing: Crossing = field(default_factory=Crossing)
    prices: dict[str, int] = field(default_factory=dict)

    @classmethod
    def open(cls, db: Connection, battle_id: int, agent: str, row: Row) -> "TwinRecord":
        insert_new(db, agents, [{"battle_id": battle_id, **row, "twin_of": agent}])
        record = cls(battle_id, agent, row["first_round"] - 1)
        record._save(db)
        return record

    @staticmethod
    def load(db: Connection, battle_id: int, agent: str) -> "TwinRecord | None":
        saved = memories.recall(db, battle_id, agent, _TOPIC)
        return _CODEC.validate_python(saved) if saved else None

    def advance(self, db: Connection, crossing: Crossing, prices: Prices) -> None:
        """Over the next boundary."""
        key = {"battle_id": self.battle_id, "name": board.twin_name(self.agent)}
        row = dict(db.execute(select(agents).filter_by(**key)).mappings().one())
        if result := board.advance(row, self.boundary + 1, self.crossing, crossing, (self.prices, prices), 0):
            insert_new(db, results, [{"battle_id": self.battle_id, **result}])
        update_rows(db, agents, [row], board.TOTALS)
        self.boundary, self.crossing, self.prices = self.boundary + 1, crossing, dict(prices)
        self._save(db)

    def _save(self, db: Connection) -> None:
        memories.remember(db, self.battle_id, self.agent, _TOPIC, _CODEC.dump_python(self, mode="json"))


_CODEC = TypeAdapter(TwinRecord)
