"""The journal: every transaction is saved here, signed, before it is sent."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, insert, select, update

from agent.store.database import Store
from agent.store.tables import transactions

_PAGE_ROWS = 500


class State(StrEnum):
    PENDING = "pending"
    MINED = "mined"
    REVERTED = "reverted"
    DROPPED = "dropped"
    """Its nonce went to another transaction, or no node will take it."""


class Entry(NamedTuple):
    """One signed transaction. While it is pending, `block_time` is the chain's time when it was signed."""

    id: int
    intent: str
    round: int
    sender: str
    nonce: int
    tx_hash: str
    raw: bytes
    state: str
    block_number: int | None
    block_hash: str | None
    block_time: int | None
    gas_used: int | None


_row = transactions.c
_in_battle = _row.battle_id == bindparam("battle")
_in_a_block = _row.state.in_([State.MINED.value, State.REVERTED.value])
_entries = select(*(_row[name] for name in Entry._fields)).where(_in_battle)

# Built once: building a statement costs more than running it.
_PENDING = _entries.where(_row.state == State.PENDING.value)
_OF_INTENT = _entries.where(_row.intent == bindparam("intent"))
_IN_BLOCKS = _entries.where(_in_a_block, _row.block_number.between(bindparam("first"), bindparam("last")))
_NEWEST_BLOCK = select(func.max(_row.block_number)).where(_in_battle, _row.state == bindparam("state"))
_INSERT = insert(transactions)
_UPDATE = update(transactions).where(_row.id == bindparam("entry"))


class Journal:
    """One battle's transactions. A replacement has the same intent, sender and nonce as what it replaces."""

    def __init__(self, store: Store, battle_id: int) -> None:
        self._store = store
        self._battle_id = battle_id

    def add(self, intent: str, round_: int, sender: str, nonce: int, tx_hash: str, raw: bytes, time: int) -> Entry:
        entry = Entry(0, intent, round_, sender, nonce, tx_hash, raw, State.PENDING.value, None, None, time, None)
        values = {name: value for name, value in entry._asdict().items() if name != "id"}
        with self._store.write() as db:
            key = db.execute(_INSERT, {**values, "battle_id": self._battle_id}).inserted_primary_key
        assert key is not None
        return entry._replace(id=key[0])

    def save(self, *entries: Entry) -> None:
        """Record what became of these, all together."""
        outcome = ("block_number", "block_hash", "block_time", "gas_used")
        with self._store.write() as db:
            for entry in entries:
                values = {name: getattr(entry, name) for name in outcome}
                db.execute(_UPDATE, {**values, "state": str(entry.state), "entry": entry.id})

    def pending(self) -> list[Entry]:
        """Of every key, oldest first."""
        return self._select(_PENDING)

    def of_intent(self, sender: str, intent: str) -> list[Entry]:
        return [entry for entry in self._select(_OF_INTENT, intent=intent) if entry.sender == sender]

    def newest_in_blocks(self, sender: str, count: int) -> list[Entry]:
        """A key's last transactions to be mined or reverted, oldest first."""
        return self._select(_entries.where(_row.sender == sender, _in_a_block).order_by(_row.id.desc()).limit(count))

    def newest_block(self) -> int:
        """The last block that holds one of these transactions; 0 before any."""
        with self._store.read() as db:
            return max(
                db.scalar(_NEWEST_BLOCK, {"battle": self._battle_id, "state": state.value}) or 0
                for state in (State.MINED, State.REVERTED)
            )

    def in_blocks(self, first: int, last: int) -> Iterator[Entry]:
        """What was mined or reverted in these blocks, in the chain's order, a page in memory at a time."""
        for start in range(first, last + 1, _PAGE_ROWS):
            page = self._select(_IN_BLOCKS, first=start, last=min(last, start + _PAGE_ROWS - 1))
            yield from sorted(page, key=lambda entry: entry.block_number or 0)

    def _select(self, query: Select[*tuple[Any, ...]], **values: object) -> list[Entry]:
        # Sorted here: an ORDER BY tempts the database to walk the whole table by id.
        with self._store.read() as db:
            return sorted(Entry(*row) for row in db.execute(query, {"battle": self._battle_id, **values}))


def gas_by_round(db: Connection, battle_id: int) -> Iterator[tuple[int, int]]:
    """Each round and the gas paid for it, reverts included, oldest first. Round 0 is the set-up."""
    query = select(_row.round, func.sum(_row.gas_used)).where(_in_battle, _in_a_block)
    for round_, gas in db.execute(query.group_by(_row.round).order_by(_row.round), {"battle": battle_id}):
        yield round_, int(gas)
