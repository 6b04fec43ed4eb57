"""Finds the battle that a plan belongs to, or starts one."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.battle.plan import Flags, Plan, dump_settings, make_plan
from agent.errors import MettleError
from agent.home import Home
from agent.market.base import Market
from agent.settings.agent import AgentSettings
from agent.settings.load import build_settings
from agent.settings.network import LOCAL_CHAIN_ID
from agent.store import battles
from agent.store.battles import ACTIVE, ENDED, Battle
from agent.store.database import Store, StoreError
from agent.units import WAD, Mode

if TYPE_CHECKING:
    from agent.contracts.arena import Arena


def stored_plan(store: Store, battle: Battle) -> Plan:
    with store.read() as db:
        saved = battles.settings_of(db, battle.id)
    settings = build_settings(saved["settings"], f"battle {battle.id}")
    return Plan(settings, Mode(battle.mode), tuple(map(Path, saved["price_paths"])))


def unfinished(store: Store) -> Battle | None:
    with store.read() as db:
        battle = battles.newest(db)
    return battle if battle and battle.status != ENDED else None


def resolve_plan(home: Home, flags: Flags) -> Plan:
    """A battle made by `battle start` or `launch` lends its settings. One made by a run needs its flags again."""
    if not home.has_store:
        return make_plan(flags)
    with closing(Store(home.store_url)) as store:
        battle = unfinished(store)
        with store.read() as db:
            lends = battle is not None and battles.settings_of(db, battle.id)["declared"]
        if battle is None or not lends:
            return make_plan(flags)
        return plan_for(store, battle, flags)


def plan_for(store: Store, battle: Battle, flags: Flags) -> Plan:
    """A stored battle's plan under these flags."""
    stored = stored_plan(store, battle)
    plan = make_plan(flags, stored)
    if not battle.is_local and plan.settings.network.is_local:
        raise MettleError(
            f"battle {battle.id} is on a chain given by URL, and URLs are never stored; repeat --network, "
            "or use another --home for a local battle"
        )
    if not (battle.is_local or plan.lists_agents or flags.preset):
        # A file that names no agent leaves the roster as it is, with those that `mettle launch` has added.
        return plan._replace(settings=plan.settings.model_copy(update={"agents": stored.settings.agents}))
    return plan


def join(
    store: Store,
    plan: Plan,
    market: Market,
    arena: "Arena | None",
    *,
    declared: bool = False,
    ending: Battle | None = None,
) -> Battle:
    """The unfinished battle, if it is this plan's; a new one, if there is none. `arena` is None for the local chain."""
    with store.read() as db:
        battle = battles.get(db, ending.id) if ending else None
    battle = battle or unfinished(store)
    if battle is None:
        try:
            return _create(store, plan, market, arena, declared)
        except StoreError:
            # Processes that share a store may start together, and then only one can take the next id.
            if (battle := unfinished(store)) is None:
                raise
    if difference := _difference(store, battle, plan, market, arena):
        raise MettleError(
            f"battle {battle.id} is unfinished and has other settings ({difference}); resume it with the command that "
            "started it, finish it with `mettle battle end`, or use another --home"
        )
    return battle


def add_to_roster(store: Store, battle: Battle, launched: Sequence[AgentSettings]) -> None:
    """So that a run with no flags plays them."""
    with store.write() as db:
        battles.get(db, battle.id, lock=True)
        settings = battles.settings_of(db, battle.id)["settings"]
        added = [agent.model_dump(mode="json") for agent in launched]
        roster = {agent["name"].casefold(): agent for agent in (*settings["agents"], *added)}
        battles.change_settings(db, battle.id, settings=settings | {"agents": list(roster.values())}, declared=True)


def _create(store: Store, plan: Plan, market: Market, arena: "Arena | None", declared: bool) -> Battle:
    settings, now = plan.settings, int(time.time())
    first_round = market.grid.round_at(now) + 1 if plan.mode is Mode.LIVE else 1
    with store.write() as db:
        previous = battles.newest(db)
        if previous and previous.status != ENDED:
            raise StoreError("another process has just started a battle")
        battle = Battle(
            id=previous.id + 1 if previous else 1,
            status=ACTIVE,
            mode=plan.mode.value,
            preset=settings.preset,
            network=settings.network.label,
            chain_id=arena.deployment.chain_id if arena else LOCAL_CHAIN_ID,
            explorer_url=settings.network.explorer_url,
            deployment=arena.deployment.model_dump() if arena else None,
            genesis=market.grid.genesis,
            round_seconds=market.grid.round_seconds,
            fee_bps=arena.fee_bps if arena else settings.arena.fee_bps,
            capital_usd=settings.arena.capital_usd * WAD,
            assets=list(market.assets),
            notes=list(market.notes),
            first_round=first_round,
            last_round=None,
            settled_round=first_round - 1,
            created_at=now,
            ended_at=None,
            heartbeat_at=None,
        )
        paths = [str(path) for path in plan.price_paths]
        saved = {"settings": dump_settings(settings), "price_paths": paths, "market_fingerprint": market.fingerprint}
        battles.create(db, battle, **saved, declared=declared)
    return battle


def _difference(store: Store, battle: Battle, plan: Plan, market: Market, arena: "Arena | None") -> str | None:
    if battle.mode != plan.mode:
        return f"it is {battle.mode}, not {plan.mode}"
    if battle.is_local != (arena is None):
        return f"its network is {battle.network}"
    if arena is not None:
        # The chain fixes the terms, and each process brings its own agents.
        same = (
            battle.deployment is not None and battle.deployment["contracts"] == arena.deployment.contracts.model_dump()
        )
        return None if same and (battle.chain_id, battle.grid) == (arena.node.chain_id, arena.grid) else "another arena"
    if key := _first_difference(stored_plan(store, battle).settings.essentials(), plan.settings.essentials()):
        return f"{key.lstrip('.')} differs"
    with store.read() as db:
        fingerprint = battles.settings_of(db, battle.id)["market_fingerprint"]
    return None if battle.is_live or fingerprint == market.fingerprint else "its prices differ"


def _first_difference(old: Any, new: Any, key: str = "") -> str | None:
    if old == new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        name = next(name for name in old | new if old.get(name) != new.get(name))
        return _first_difference(old.get(name), new.get(name), f"{key}.{name}")
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        place = next(place for place, item in enumerate(old) if item != new[place])
        return _first_difference(old[place], new[place], f"{key}[{place + 1}]")
    return key
