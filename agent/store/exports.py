"""A battle's decisions, rounds and reviews as plain records, oldest first, a page in memory at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Select, Table, and_, func, select

from agent.store.battles import Battle
from agent.store.database import Store
from agent.store.journal import gas_by_round
from agent.store.tables import agents, decisions, index_rounds, messages, results, reviews, rounds
from agent.units import PRICE_SCALE, iso, to_bps

Record = dict[str, Any]

_ROUNDS_A_PAGE = 200
_DECIDED = ("agent", "round", "status", "legs", "rationale", "conviction", "asked", "adjustments", "source", "model")
_SEALED = ("prompt_hash", "param_version", "rationale_hash", "sealed_at", "tx_hash")
_SETTLED = ("move_bps", "score", "return_wad", "share_price")
_REVIEWED = ("agent", "round", "status", "params", "previous", "version", "reasoning", "warnings", "source", "model")


def _same(one: Table, other: Table, *columns: str) -> Any:
    return and_(*(one.c[name] == other.c[name] for name in ("battle_id", *columns)))


_DECISIONS = (
    select(*decisions.c[*_DECIDED, *_SEALED], agents.c.vault, *results.c[_SETTLED])
    .select_from(decisions)
    .join(agents, and_(_same(decisions, agents), agents.c.name == decisions.c.agent))
    .outerjoin(results, _same(decisions, results, "agent", "round"))
    .order_by(decisions.c.round, agents.c.slot)
)


def decisions_between(db: Connection, battle: Battle, first: int, last: int) -> list[Record]:
    """Exact figures are text, since many readers of JSON would round them. A round in progress has no result yet."""
    records = _between(db, _DECISIONS, decisions, battle, first, last)
    for record in records:
        record["mode"] = battle.mode
        record["sealed_at"] = record["sealed_at"] and iso(record["sealed_at"])
        record["return_bps"] = None if record["return_wad"] is None else to_bps(record["return_wad"])
        for name in ("return_wad", "share_price"):
            record[name] = None if record[name] is None else str(record[name])
    return records


def export_decisions(store: Store, battle: Battle) -> Iterator[Record]:
    return _paged(store, battle, decisions, decisions_between)


def export_reviews(store: Store, battle: Battle) -> Iterator[Record]:
    taunt = and_(_same(reviews, messages, "agent", "round"), messages.c.kind == "taunt", reviews.c.step == 1)
    query = (
        select(*reviews.c[_REVIEWED], reviews.c.consecutive_holds, messages.c.text.label("taunt"))
        .outerjoin(messages, taunt)
        .order_by(reviews.c.round, reviews.c.agent, reviews.c.step)
    )

    def page(db: Connection, battle: Battle, first: int, last: int) -> list[Record]:
        return _between(db, query, reviews, battle, first, last)

    return _paged(store, battle, reviews, page)


def export_rounds(store: Store, battle: Battle) -> Iterator[Record]:
    """Settled rounds. A round's gas is its seals and rebalance, and the mark and settlement that open it."""
    with store.read() as db:
        gas = dict(gas_by_round(db, battle.id))
    commentary = and_(_same(rounds, messages, "round"), messages.c.kind == "commentary")
    query = (
        select(rounds.c.round, rounds.c.state, rounds.c.prices, index_rounds.c.vaults, messages.c.text)
        .join(index_rounds, _same(rounds, index_rounds, "round"))
        .outerjoin(messages, commentary)
        .order_by(rounds.c.round)
    )

    def page(db: Connection, battle: Battle, first: int, last: int) -> list[Record]:
        return [
            {
                "round": row["round"],
                "gas": gas.get(row["round"], 0),
                "mode": battle.mode,
                "starts_at": iso(battle.grid.boundary(row["round"])),
                "boundary": row["state"],
                "prices": {asset: int(price) / PRICE_SCALE for asset, price in row["prices"].items()},
                "index_weights": {vault["agent"]: vault["held"] for vault in row["vaults"] if vault["held"]},
                "commentary": row["text"],
            }
            for row in _between(db, query, rounds, battle, first, min(last, battle.settled_round))
        ]

    return _paged(store, battle, rounds, page)


def _between(db: Connection, query: Select[Any], table: Table, battle: Battle, first: int, last: int) -> list[Record]:
    query = query.where(table.c.battle_id == battle.id, table.c.round.between(first, last))
    return [dict(row) for row in db.execute(query).mappings()]


def _paged(
    store: Store, battle: Battle, table: Table, page: Callable[[Connection, Battle, int, int], Sequence[Record]]
) -> Iterator[Record]:
    with store.read() as db:
        last = db.scalar(select(func.max(table.c.round)).filter_by(battle_id=battle.id)) or 0
    for start in range(battle.first_round, last + 1, _ROUNDS_A_PAGE):
        with store.read() as db:
            records = page(db, battle, start, start + _ROUNDS_A_PAGE - 1)
        yield from records
