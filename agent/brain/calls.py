"""Where one agent's model calls are recorded and added up."""

from collections import defaultdict
from decimal import Decimal
from typing import Protocol

from agent.decision import ModelCall
from agent.units import DAY


class CallLog(Protocol):
    """Its model uses it from one thread at a time."""

    @property
    def charged_usd(self) -> Decimal:
        """All that counts against the agent's budget and result, reused calls included."""

    def spent_on_day_usd(self, wall_at: int) -> Decimal:
        """Real money spent on the UTC day of this wall-clock time."""

    def find(self, reply_key: str) -> ModelCall | None:
        """The first call recorded under this key."""

    def record(self, call: ModelCall, *, reply_key: str, at: int, wall_at: int) -> None:
        """Charge a call and keep it. `reply_key` is empty when it must never be reused."""


class MemoryCalls:
    """A log that lasts as long as the process."""

    def __init__(self) -> None:
        self.calls: list[ModelCall] = []
        self.charged_usd = Decimal(0)
        self._spent_usd: defaultdict[int, Decimal] = defaultdict(Decimal)
        self._by_key: dict[str, ModelCall] = {}

    def spent_on_day_usd(self, wall_at: int) -> Decimal:
        return self._spent_usd[wall_at // DAY]

    def find(self, reply_key: str) -> ModelCall | None:
        return self._by_key.get(reply_key)

    def record(self, call: ModelCall, *, reply_key: str, at: int, wall_at: int) -> None:
        self.calls.append(call)
        self.charged_usd += call.cost_usd
        if not call.reused:
            self._spent_usd[wall_at // DAY] += call.cost_usd
        self._by_key.setdefault(reply_key, call)
