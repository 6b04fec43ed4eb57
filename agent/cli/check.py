"""`mettle check`: one test call to each model, feed and chain that is configured."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli import options
from agent.cli.run import add_roles
from agent.errors import MettleError
from agent.home import Home
from agent.text import one_line, redact
from agent.units import Mode

if TYPE_CHECKING:
    from agent.battle.plan import Plan

Check = tuple[str, Callable[[], str | None]]
"""What is checked, and a function that returns or raises what is wrong with it."""

_FEED_KEYS = {"bybit_url", "coingecko_url", "coingecko_key_env"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A paid model charges for its one short call. Nothing is sent to a chain."
    options.add_roster(parser)
    options.add_prices(parser, "also try the live feeds")
    options.add_network(parser)
    add_roles(parser)
    options.add_home(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from agent.battle.plan import make_plan

    plan, results = make_plan(options.flags(args)), []
    for what, check in _checks(plan, Home.find(args.home), args):
        try:
            problem = check()
        except MettleError as error:
            problem = str(error)
        problem = problem and one_line(redact(problem))
        results.append({"what": what, "ok": not problem, "problem": problem})
        if not args.json:
            print(f"FAILED  {what}: {problem}" if problem else f"ok      {what}", flush=True)
    if args.json:
        print(json.dumps({"checks": results}))
    return 0 if all(result["ok"] for result in results) else 1


def _checks(plan: "Plan", home: Home, args: argparse.Namespace) -> Iterator[Check]:
    from agent.brain.build import check_model
    from agent.chain.anvil import find_anvil
    from agent.store.database import Store

    settings = plan.settings
    if home.has_store:
        yield "the store", lambda: Store(home.store_url).close()
    users = [*((agent.name, agent.brain) for agent in settings.agents), ("the announcer", settings.announcer)]
    for brain in dict.fromkeys(brain for _, brain in users if brain.provider != "rules"):
        names = ", ".join(name for name, used in users if used == brain)
        yield f"{brain.model or brain.import_path} ({names})", partial(check_model, brain)
    if plan.mode is Mode.LIVE or _FEED_KEYS & settings.market.model_fields_set:
        from agent.market.live import check_feeds

        for feed, problem in check_feeds(settings.market):
            yield f"the {feed} feed", partial(str, problem or "")
    if plan.mode is not Mode.LIVE:
        yield "the price files" if plan.price_paths else "the simulated market", partial(_market, plan)
    if settings.network.is_local:
        yield f"the local chain ({'anvil' if find_anvil() else 'eth-tester'})", _local_chain
    else:
        yield "the chain, its contracts and your keys' roles", partial(_public_chain, plan, args.roles)


def _market(plan: "Plan") -> None:
    plan.open_market().snapshot(1)


def _local_chain() -> None:
    from agent.chain.local import local_chain
    from agent.store.database import Store
    from agent.store.journal import Journal

    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Store(f"sqlite:///{folder}/check.db")) as store,
        local_chain(Path(folder), Journal(store, 1), int(time.time()), virtual=True) as chain,
    ):
        chain.node.head()


def _public_chain(plan: "Plan", roles: list[str]) -> str | None:
    from agent.run.roles import public_roles
    from agent.run.venue import connect_arena

    arena = connect_arena(plan.settings.network)
    keys = public_roles(plan, arena, roles).sending_keys()
    low = [key.address for key in keys if arena.node.balance(key.address) < arena.node.policy.low_balance_wei]
    return f"low on the gas coin: {', '.join(low)}" if low else None
