"""Battles, and who is in them."""

import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from agent.errors import MettleError
from agent.store.tables import agents, battle_settings, battles, decisions, incidents, leases
from agent.units import Grid, Mode

ACTIVE, ENDING, ENDED = "active", "ending", "ended"
LOCAL = "local"


class Battle(NamedTuple):
    """A row of `battles`."""

    id: int
    status: str
    mode: str
    preset: str
    network: str
    chain_id: int
    explorer_url: str | None
    deployment: dict[str, Any] | None
    genesis: int
    round_seconds: int
    fee_bps: int
    capital_usd: int
    assets: list[str]
    notes: list[str]
    first_round: int
    last_round: int | None
    settled_round: int
    created_at: int
    ended_at: int | None
    heartbeat_at: int | None

    @property
    def grid(self) -> Grid:
        return Grid(self.genesis, self.round_seconds)

    @property
    def is_local(self) -> bool:
        return self.network == LOCAL

    @property
    def is_live(self) -> bool:
        return self.mode == Mode.LIVE

    @property
    def settled_rounds(self) -> int:
        return self.settled_round - self.first_round + 1


_NEWEST = select(*(battles.c[name] for name in Battle._fields)).order_by(battles.c.id.desc()).limit(1)


def newest(db: Connection) -> Battle | None:
    row = db.execute(_NEWEST).first()
    return None if row is None else Battle(*row)


def get(db: Connection, battle_id: int | None, *, lock: bool = False) -> Battle:
    """A battle by its id, or the newest. `lock` keeps other writers off it until the transaction ends."""
    query = _NEWEST if battle_id is None else _NEWEST.filter_by(id=battle_id)
    row = db.execute(query.with_for_update(key_share=True) if lock else query).first()
    if row is None:
        raise no_battle(battle_id)
    return Battle(*row)


def no_battle(battle_id: int | None) -> MettleError:
    return MettleError(
        f"there is no battle {battle_id}" if battle_id else "there is no battle yet; `mettle run` plays one"
    )


def create(db: Connection, battle: Battle, **settings: Any) -> None:
    """`settings` is its row of `battle_settings`."""
    db.execute(insert(battles), battle._asdict())
    db.execute(insert(battle_settings), {"battle_id": battle.id, **settings})


def change(db: Connection, battle_id: int, **values: Any) -> None:
    db.execute(update(battles).filter_by(id=battle_id).values(values))


def end(db: Connection, battle_id: int) -> None:
    change(db, battle_id, status=ENDED, ended_at=int(time.time()), last_round=battles.c.settled_round)


def settings_of(db: Connection, battle_id: int) -> dict[str, Any]:
    return dict(db.execute(select(battle_settings).filter_by(battle_id=battle_id)).mappings().one())


def change_settings(db: Connection, battle_id: int, **values: Any) -> None:
    db.execute(update(battle_settings).filter_by(battle_id=battle_id).values(values))


def agent_rows(db: Connection, battle_id: int) -> list[dict[str, Any]]:
    query = select(agents).filter_by(battle_id=battle_id).order_by(agents.c.kind, agents.c.slot)
    return [dict(row) for row in db.execute(query).mappings()]


def newest_decided_round(db: Connection, battle_id: int) -> int:
    return db.scalar(select(func.max(decisions.c.round)).filter_by(battle_id=battle_id)) or 0


def open_incidents(db: Connection, battle_id: int) -> list[str]:
    return list(db.scalars(select(incidents.c.message).filter_by(battle_id=battle_id, is_open=True)))


def abandoned_agents(db: Connection, battle_id: int, now: float) -> list[str]:
    """Those whose process died without a word. One that is stopped gives its lease back."""
    lapsed = select(leases).where(leases.c.expires_at < now, leases.c.name.contains(agents.c.vault)).exists()
    return list(db.scalars(select(agents.c.name).filter_by(battle_id=battle_id).where(lapsed).order_by(agents.c.slot)))
