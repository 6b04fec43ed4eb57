"""One agent's model calls, and what they have cost."""

from decimal import Decimal
from math import ceil

from sqlalchemy import Connection, insert, select, update

from agent.decision import ModelCall, Status
from agent.store.database import Store
from agent.store.tables import agents, model_calls
from agent.units import DAY, WAD


class StoredCalls:
    """A `brain.calls.CallLog` in the store. `battle_id` is None for a backtest, whose total starts from zero.

    Totals are read once and then kept running, so one agent's decisions and reviews must share one instance.
    """

    def __init__(self, store: Store, battle_id: int | None, agent: str) -> None:
        self._store, self._battle_id, self._agent = store, battle_id, agent
        self._on_board = select(agents.c.inference_usd).filter_by(battle_id=battle_id, name=agent)
        self._day: int | None = None
        self._spent_on_day = 0
        with store.read() as db:
            self._charged: int = db.scalar(self._on_board) or 0

    @property
    def charged_usd(self) -> Decimal:
        return Decimal(self._charged) / WAD

    def spent_on_day_usd(self, wall_at: int) -> Decimal:
        """Counts every battle and backtest under the agent's name, so that starting again does not reset the cap."""
        day = wall_at // DAY
        if day != self._day:
            costs = select(model_calls.c.cost_usd).filter_by(agent=self._agent, reused=False)
            with self._store.read() as db:
                today = costs.where(model_calls.c.wall_at.between(day * DAY, (day + 1) * DAY - 1))
                self._day, self._spent_on_day = day, sum(db.scalars(today))
        return Decimal(self._spent_on_day) / WAD

    def find(self, reply_key: str) -> ModelCall | None:
        columns = (model_calls.c[name] for name in ModelCall._fields)
        with self._store.read() as db:
            row = db.execute(
                select(*columns).filter_by(reply_key=reply_key, reused=False).order_by(model_calls.c.id).limit(1)
            ).first()
        if row is None:
            return None
        return ModelCall(*row)._replace(status=Status(row.status), cost_usd=Decimal(row.cost_usd) / WAD)

    def record(self, call: ModelCall, *, reply_key: str, at: int, wall_at: int) -> None:
        identity = {"battle_id": self._battle_id, "agent": self._agent, "at": at, "reply_key": reply_key}
        if call.reused and self._battle_id is not None:
            # A runner that was killed after a call asks again when it resumes, and must not be charged twice.
            with self._store.read() as db:
                if db.scalar(select(model_calls.c.id).filter_by(**identity).limit(1)) is not None:
                    return
        cost = ceil(call.cost_usd * WAD)
        # The money is gone even if the write fails, so the budgets count it first.
        self._charged += cost
        if not call.reused and wall_at // DAY == self._day:
            self._spent_on_day += cost
        with self._store.write() as db:
            db.execute(insert(model_calls), {**call._asdict(), **identity, "wall_at": wall_at, "cost_usd": cost})
            if cost and self._battle_id is not None:
                self._add_to_board(db, cost)

    def _add_to_board(self, db: Connection, cost: int) -> None:
        # Amounts are stored as text, so the database cannot add them.
        total = db.execute(self._on_board.with_for_update()).scalar_one() + cost
        db.execute(update(agents).filter_by(battle_id=self._battle_id, name=self._agent).values(inference_usd=total))
