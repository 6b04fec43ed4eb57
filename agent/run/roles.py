"""Which parts this process plays, with which keys, and a check that the chain gives those keys those parts."""

import os
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from eth_account.signers.local import LocalAccount

from agent.battle.plan import Plan
from agent.chain.keys import load_key, load_keys, local_key
from agent.contracts.arena import Arena
from agent.contracts.records import Agent
from agent.errors import MettleError
from agent.run.venue import OPERATOR, REPORTER
from agent.settings.agent import AgentSettings
from agent.settings.presets import PRESETS

OPERATOR_KEY, TRADER_KEY = "METTLE_OPERATOR_KEY", "METTLE_TRADER_KEY"
KEEPER_KEY, REPORTER_KEYS = "METTLE_KEEPER_KEY", "METTLE_REPORTER_KEYS"
_VARIABLES = {
    "trader": (TRADER_KEY, OPERATOR_KEY),
    "reporter": (REPORTER_KEYS,),
    "keeper": (KEEPER_KEY, OPERATOR_KEY),
    "allocator": (OPERATOR_KEY,),
}
"""For each role, where its key is looked for, in order."""
_NAMES_SHOWN = 10


class Seat(NamedTuple):
    """One of this process's agents."""

    settings: AgentSettings
    agent: Agent
    key: LocalAccount


class Roles(NamedTuple):
    seats: list[Seat]
    reporters: list[LocalAccount]
    keeper: LocalAccount | None
    allocator: LocalAccount | None
    notes: list[str]

    def sending_keys(self) -> list[LocalAccount]:
        keys = [*(seat.key for seat in self.seats), self.keeper, self.allocator]
        return list({key.address: key for key in keys if key}.values())

    def leases(self) -> list[str]:
        """What no two processes may share."""
        return [
            *(f"agent {seat.agent.name} ({seat.agent.vault})" for seat in self.seats),
            *(key_lease(key) for key in (*self.sending_keys(), *self.reporters)),
        ]


def key_lease(key: LocalAccount) -> str:
    return f"the key of {key.address}"


def local_roles(plan: Plan, arena: Arena) -> Roles:
    operator = local_key(OPERATOR)
    seats = [Seat(*pair, operator) for pair in zip(plan.settings.agents, arena.fetch_agents(), strict=False)]
    return _checked(Roles(seats, [local_key(REPORTER)], operator, operator, []), arena)


def public_roles(plan: Plan, arena: Arena, wanted: Collection[str], *, may_watch: bool = False) -> Roles:
    """With no `wanted`, it takes each role for which the environment has a key. With `may_watch`, none will do."""
    chain_id = arena.node.chain_id
    own_keys = any(agent.key_env and agent.key_env in os.environ for agent in plan.settings.agents)
    roles = wanted or [role for role in _VARIABLES if _variable(role) in os.environ or (role == "trader" and own_keys)]
    if not roles and not may_watch:
        raise MettleError(
            f"a public chain needs a key: set {TRADER_KEY} to play your agent, or {OPERATOR_KEY} to operate"
        )

    def key(role: str) -> LocalAccount | None:
        return load_key(_variable(role), f"the {role}'s private key", chain_id) if role in roles else None

    seats = _seats(plan, arena) if "trader" in roles else []
    reporters = load_keys(REPORTER_KEYS, "the reporters' private keys", chain_id) if "reporter" in roles else []
    found = Roles(seats, reporters, key("keeper"), key("allocator"), [])
    if "trader" in roles and not seats and (wanted or TRADER_KEY in os.environ):
        raise _nobody_to_play(arena, load_key(_variable("trader"), "the trader's private key", chain_id))
    return _checked(found._replace(notes=_describe(found, arena)), arena)


def trader_key(settings: AgentSettings, chain_id: int) -> LocalAccount:
    return load_key(settings.key_env or _variable("trader"), f"the trader key of {settings.name}", chain_id)


def find_agent(launched: Sequence[Agent], name: str, trader: str) -> Agent | None:
    """The oldest that fits, since anyone can launch a vault that copies a name and names another's key."""
    return next((agent for agent in launched if (agent.name, agent.trader) == (name, trader)), None)


def credible_agents(plan: Plan, arena: Arena) -> list[Agent]:
    """The arena's agents, less a stranger's that would pass for a preset agent of the operator's, and so be funded."""
    launched = arena.fetch_agents()
    if plan.lists_agents or not launched:
        return launched
    preset = {agent.name for agent in PRESETS[plan.settings.preset].roster(plan.settings.round)}
    operator, owner_of = arena.index.read("owner"), partial(arena.identity.read, "ownerOf")
    trusted = operator, owner_of(launched[0].agent_id)  # The deployer launches the first.
    return [
        agent
        for agent in launched
        if agent.name not in preset or agent.trader != operator or owner_of(agent.agent_id) in trusted
    ]


def _variable(role: str) -> str:
    return next((name for name in _VARIABLES[role] if name in os.environ), _VARIABLES[role][0])


def _seats(plan: Plan, arena: Arena) -> list[Seat]:
    launched = credible_agents(plan, arena)
    keys: dict[str | None, LocalAccount] = {}
    seats = []
    for settings in plan.settings.agents:
        if not plan.lists_agents and settings.key_env and settings.key_env not in os.environ:
            continue  # The roster came from a shared store, and this agent is another process's.
        if settings.key_env not in keys:
            keys[settings.key_env] = trader_key(settings, arena.node.chain_id)
        key = keys[settings.key_env]
        if agent := find_agent(launched, settings.name, key.address):
            seats.append(Seat(settings, agent, key))
        elif plan.lists_agents:
            raise MettleError(
                f"{key.address} trades no agent named {settings.name}; check the key, or `mettle launch` it"
            )
    return seats


def _nobody_to_play(arena: Arena, key: LocalAccount) -> MettleError:
    if names := [agent.name for agent in arena.fetch_agents() if agent.trader == key.address]:
        return MettleError(f"{key.address} trades {names[0]}; say how it decides, under [[agents]] in a --config file")
    return MettleError(f"no agent in this arena trades with {key.address}; enter one with `mettle launch`")


def _describe(roles: Roles, arena: Arena) -> list[str]:
    names = [seat.agent.name for seat in roles.seats]
    more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
    parts = [
        names and f"trader ({', '.join(names[:_NAMES_SHOWN])}{more})",
        roles.reporters and f"reporter ({', '.join(key.address for key in roles.reporters)})",
        roles.keeper and f"keeper ({roles.keeper.address})",
        roles.allocator and f"allocator ({roles.allocator.address})",
    ]
    notes = [f"Roles: {', '.join(str(part) for part in parts if part) or 'none; it only records'}."]
    if roles.keeper and len(roles.reporters) < (quorum := arena.reporters.read("quorum")):
        notes.append(
            f"A mark needs {quorum} of the reporters' signatures, and this process has {len(roles.reporters)} of their "
            "keys; the other reporters must run on the same store."
        )
    return notes


def _checked(roles: Roles, arena: Arena) -> Roles:
    for seat in roles.seats:
        if seat.agent.trader != seat.key.address:
            raise MettleError(f"{seat.key.address} is not the trader of {seat.agent.name}; {seat.agent.trader} is")
    for key in roles.reporters:
        if not arena.reporters.read("isReporter", key.address):
            raise MettleError(f"{key.address} is not one of this arena's reporters; check {REPORTER_KEYS}")
    for key in roles.sending_keys():
        if arena.reporters.read("isReporter", key.address):
            raise MettleError(f"{key.address} is a reporter, and a reporter's key may have no other role")
        if not arena.node.balance(key.address):
            raise MettleError(f"{key.address} has nothing to pay gas with; send it some of the chain's coin")
    if roles.allocator and (owner := arena.index.read("owner")) != roles.allocator.address:
        raise MettleError(f"{roles.allocator.address} does not own the index; {owner} does. Check {OPERATOR_KEY}")
    return roles
