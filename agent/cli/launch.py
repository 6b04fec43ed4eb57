"""`mettle launch`: mint an identity and a vault for each of your agents, and fund it with test dollars."""

import argparse
import os
import shlex
from contextlib import closing
from typing import TYPE_CHECKING

from agent.cli import options
from agent.cli.hints import command, repeated_network
from agent.errors import MettleError
from agent.home import Home

if TYPE_CHECKING:
    from agent.battle.plan import Plan
    from agent.run.venue import Venue

OWNER_KEY = "METTLE_OWNER_KEY"
_DESCRIBING = ("name", "strategy", "max_leg_bps", "max_daily_loss_bps")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"It trades with METTLE_TRADER_KEY. Its identity goes to {OWNER_KEY}, or to the trader key if that is not set; "
        "the owner can replace a leaked trader key. The rails can never be changed."
    )
    parser.add_argument("name", nargs="?", metavar="NAME", help="one agent (default: each agent in --config)")
    parser.add_argument("--strategy", help="momentum (default), breakout, volatility, steady or mean-reversion")
    parser.add_argument("--max-leg-bps", type=options.positive, metavar="N", help="the size rail (default: 10000)")
    parser.add_argument(
        "--max-daily-loss-bps", type=options.positive, metavar="N", help="the loss rail (default: 2000)"
    )
    options.add_config(parser)
    options.add_network(parser)
    options.add_home(parser)


def run(args: argparse.Namespace) -> int:
    from agent.cli.logs import logging_to
    from agent.run import lifecycle
    from agent.run.session import find_arena, open_market
    from agent.run.venue import open_venue
    from agent.store.database import Store

    home = Home.find(args.home)
    plan = _plan(args, home)
    arena = find_arena(plan)
    if arena and arena.market.read("halted"):
        raise MettleError("this arena has been halted for good, and takes no new agent")
    with logging_to(home), closing(Store(home.store_url)) as store:
        battle = lifecycle.join(store, plan, open_market(plan, arena), arena, declared=True)
        with open_venue(home, store, battle, plan.settings, arena) as venue:
            _launch(venue, plan)
        if not plan.lists_agents:
            lifecycle.add_to_roster(store, battle, plan.settings.agents)
    flags = f" --config {shlex.quote(str(args.config))}" * bool(args.config) + repeated_network(plan, args)
    print(f"Play it:  {command(f'run --loop{flags}', args.home)}")
    print("The index can fund it once its owner lists the vault and the record has earned a weight.")
    return 0


def _plan(args: argparse.Namespace, home: Home) -> "Plan":
    from agent.run.lifecycle import resolve_plan
    from agent.settings.load import build_settings

    plan = resolve_plan(home, options.flags(args))
    if plan.settings.network.is_local:
        raise MettleError(
            "launch enters an arena on a public chain, so give --network; a local battle launches its own roster"
        )
    described = {key: value for key in _DESCRIBING if (value := getattr(args, key)) is not None}
    if plan.lists_agents and not described:
        return plan
    if plan.lists_agents or not args.name:
        raise MettleError("give either a NAME, or a --config that lists agents")
    round_ = plan.settings.model_dump(mode="json", include={"preset", "round"})
    roster = build_settings(round_ | {"agents": [described]}, "launch").agents
    return plan._replace(settings=plan.settings.model_copy(update={"agents": roster}))


def _launch(venue: "Venue", plan: "Plan") -> None:
    from agent.chain.keys import load_key
    from agent.cli.terminal import say
    from agent.contracts.contract import Contract
    from agent.contracts.deploy import launch, request_deposit
    from agent.ledger.vault import STAKE_USD
    from agent.run.roles import find_agent, key_lease, trader_key
    from agent.store.leases import hold

    arena, chain_id, capital_usd = venue.arena, venue.battle.chain_id, venue.battle.capital_usd
    identities = Contract(arena.node, "IdentityRegistry", arena.deployment.contracts.IdentityRegistry)
    for settings in plan.settings.agents:
        trader = trader_key(settings, chain_id)
        key = load_key(OWNER_KEY, "the owner's private key", chain_id) if OWNER_KEY in os.environ else trader
        with hold(venue.store, [key_lease(key)]):
            owner = venue.sender(key)
            owner.recover()
            if find_agent(arena.fetch_agents(), settings.name, trader.address) is None:
                if not arena.node.balance(key.address):
                    raise MettleError(f"{key.address} has nothing to pay gas with; send it some of the chain's coin")
                say(f"Launching {settings.name}, and funding it from the faucet: six transactions.")
                launch(arena, owner, settings.name, trader.address, settings.rails)
            agent = find_agent(arena.fetch_agents(), settings.name, trader.address)
            if agent is None:
                raise MettleError(f"{settings.name} was launched from this home before, and now has another trader key")
            if agent.rails != settings.rails:
                raise MettleError(
                    f"{agent.name} is already launched for this key, at {agent.vault}, with other rails, "
                    f"{agent.rails.max_leg_bps} and {agent.rails.max_daily_loss_bps} bps; choose another name"
                )
            if venue.journal.of_intent(owner.address, f"launch:{settings.name}"):
                request_deposit(arena, owner, arena.vault(agent.vault), capital_usd - STAKE_USD, f"fund:{agent.place}")
        holder = identities.read("ownerOf", agent.agent_id)
        whose = f"{holder}" + ", not your key," * (holder != key.address)
        say(f"{agent.name} is agent {agent.agent_id}. Its vault is {agent.vault}, and {whose} owns it.")
