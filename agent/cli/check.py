"""`mettle check`: one test call to each model, feed and chain that is configured."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from agent.cli import options
from agent.errors import MettleError
from agent.home import Home
from agent.text import one_line, redact
from agent.units import Mode

if TYPE_CHECKING:
    from agent.battle.plan import Plan
    from agent.contracts.arena import Arena

Check = tuple[str, Callable[[], str | None]]
"""What is checked, and a function that returns or raises what is wrong with it."""

_FEED_KEYS = {"bybit_url", "coingecko_url", "coingecko_key_env"}
_CLOCK_TOLERANCE_SECONDS = 60


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A paid model charges for its one short call, and a webhook gets a test alert. Nothing is sent to a chain."
    )
    options.add_roster(parser)
    options.add_prices(parser, "also try the live feeds")
    options.add_network(parser)
    options.add_roles(parser)
    options.add_home(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from agent.battle.plan import make_plan
    from agent.run.lifecycle import resolve_plan
    from agent.store.database import StoreError

    home, flags, results = Home.find(args.home), options.flags(args), []
    try:
        plan = resolve_plan(home, flags)
    except StoreError:
        plan = make_plan(flags)  # The store's own check says what is wrong with it.
    for what, check in _checks(plan, home, args.roles):
        try:
            problem = check()
        except MettleError as error:
            problem = str(error)
        what, problem = one_line(redact(what)), one_line(redact(problem)) if problem else None
        results.append({"what": what, "ok": not problem, "problem": problem})
        if not args.json:
            print(f"FAILED  {what}: {problem}" if problem else f"ok      {what}", flush=True)
    if args.json:
        print(json.dumps({"checks": results}))
    return 0 if all(result["ok"] for result in results) else 1


def _checks(plan: "Plan", home: Home, roles: list[str]) -> Iterator[Check]:
    from agent.brain.build import check_model
    from agent.chain.anvil import find_anvil
    from agent.run.alerts import WEBHOOK_VARIABLE
    from agent.store.database import Store

    def plays(*some: str) -> bool:
        return not roles or any(role in roles for role in some)

    settings = plan.settings
    if home.has_store:
        yield "the store", lambda: Store(home.store_url).close()
    users = [(agent.name, agent.brain) for agent in settings.agents if plays("trader")]
    users += [("the announcer", settings.announcer)] * plays("keeper")
    for brain in dict.fromkeys(brain for _, brain in users if brain.provider != "rules"):
        names = ", ".join(name for name, used in users if used == brain)
        yield f"{brain.model or brain.import_path} ({names})", partial(check_model, brain)
    if plays("trader", "reporter") and (plan.mode is Mode.LIVE or _FEED_KEYS & settings.market.model_fields_set):
        from agent.market.live import check_feeds

        for feed, problem in check_feeds(settings.market):
            yield f"the {feed} feed", partial(str, problem or "")
    if plan.mode is not Mode.LIVE:
        yield "the price files" if plan.price_paths else "the simulated market", partial(_market, plan)
    if settings.network.is_local:
        yield f"the local chain ({'anvil' if find_anvil() else 'eth-tester'})", _local_chain
    else:
        yield from _public_checks(plan, roles)
    if os.environ.get(WEBHOOK_VARIABLE):
        yield "the webhook", _webhook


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


def _public_checks(plan: "Plan", roles: list[str]) -> Iterator[Check]:
    """Each endpoint by itself, since a run would pass over a broken one in silence until it is needed."""
    from agent.chain.node import Patience, connect
    from agent.contracts.arena import Arena
    from agent.contracts.deployment import load_deployment

    network, arenas = plan.settings.network, []

    def node(url: str) -> str | None:
        alone = network.model_copy(update={"rpc_urls": (url,), "rpc_urls_env": None})
        arena = Arena(connect(alone, Patience(pauses_seconds=(0.5, 1))), load_deployment(network.deployment))
        arena.check()
        arenas.append(arena)
        lead = arena.node.head().timestamp - time.time()
        if abs(lead) <= _CLOCK_TOLERANCE_SECONDS:
            return None
        side = "ahead of" if lead > 0 else "behind"
        return f"its newest block is {abs(lead):,.0f} s {side} this machine's clock; one of the two is wrong"

    for url in network.urls():
        yield f"the node at {urlsplit(url).netloc.rpartition('@')[2]}, and the contracts there", partial(node, url)
    if arenas:
        yield "your keys, their roles and their gas", partial(_keys, plan, arenas[0], roles)


def _keys(plan: "Plan", arena: "Arena", roles: list[str]) -> str | None:
    from agent.run.roles import public_roles

    keys = public_roles(plan, arena, roles).sending_keys()
    low = [key.address for key in keys if arena.node.balance(key.address) < arena.node.policy.low_balance_wei]
    return f"low on the gas coin: {', '.join(low)}" if low else None


def _webhook() -> str | None:
    from agent.run.alerts import post, webhook_url

    alert = {"battle": None, "kind": "test", "subject": "check", "round": None, "text": "A test by `mettle check`."}
    return post(str(webhook_url()), alert)
