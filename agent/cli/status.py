"""`mettle battle status`. It reads the store alone, so it is quick and works beside a running battle."""

import argparse
import json
import time
from typing import TYPE_CHECKING, Any

from agent.cli import options
from agent.home import Home
from agent.units import WAD, iso

if TYPE_CHECKING:
    from agent.stats import Standing
    from agent.store.battles import Battle

UNHEALTHY = 3


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_home(parser)
    options.add_battle(parser)
    options.add_json(parser)
    parser.add_argument("--check", action="store_true", help=f"for health checks: exit with {UNHEALTHY} on any problem")


def run(args: argparse.Namespace) -> int:
    from agent.battle.health import problems
    from agent.stats import board
    from agent.store import battles
    from agent.store.opening import open_battle

    now = time.time()
    with open_battle(Home.find(args.home), args.battle) as (store, battle):
        with store.read() as db:
            rows = battles.agent_rows(db, battle.id)
            abandoned = battles.abandoned_agents(db, battle.id, now)
            found = problems(battle, battles.open_incidents(db, battle.id), abandoned, now)
            roster = (
                [] if rows else [agent["name"] for agent in battles.settings_of(db, battle.id)["settings"]["agents"]]
            )
        playing = battle.is_live and battle.status != battles.ENDED
        next_boundary_at = battle.grid.boundary(battle.grid.round_at(now) + 1) if playing else None
        if args.json:
            report = _report(battle, board(rows, battle.round_seconds, battle.capital_usd), rows, roster)
            seconds = next_boundary_at and round(next_boundary_at - now)
            print(json.dumps(report | {"seconds_to_next_boundary": seconds, "problems": found}))
        else:
            from agent.cli.results import show_results

            _headline(battle, roster, found, next_boundary_at, now)
            show_results(store, battle.id)
    return UNHEALTHY if args.check and found else 0


def _headline(battle: "Battle", roster: list[str], problems: list[str], next_at: int | None, now: float) -> None:
    from datetime import timedelta

    from agent.battle.health import is_running
    from agent.cli.terminal import say

    of = f" of {battle.last_round}" if battle.last_round else ""
    say(f"Battle {battle.id} is {battle.status}, {battle.mode}. Settled: round {battle.settled_round}{of}.")
    if roster:
        say(f"Waiting to play: {', '.join(roster)}.")
    if next_at:
        say(f"The next boundary is in {timedelta(seconds=round(next_at - now))}, at {iso(next_at)}.")
    if is_running(battle, now):
        say(f"The runner's last heartbeat was {now - (battle.heartbeat_at or 0):.0f} s ago.")
    for problem in problems:
        say(f"Problem: {problem}")


def _report(
    battle: "Battle", standings: "list[Standing]", rows: list[dict[str, Any]], roster: list[str]
) -> dict[str, Any]:
    vaults = {row["name"]: row["vault"] for row in rows}

    def of_kind(kind: str) -> list[dict[str, Any]]:
        return [standing_json(one) | {"vault": vaults[one.name]} for one in standings if one.kind == kind]

    waiting = [{"name": name, "vault": None, "return_bps": 0, "rounds": 0, "model_rounds": 0} for name in roster]
    return {
        "battle": battle.id,
        "status": battle.status,
        "round": battle.settled_round,
        "last_round": battle.last_round,
        "mode": battle.mode,
        "network": battle.network,
        "heartbeat_at": battle.heartbeat_at and iso(battle.heartbeat_at),
        "agents": of_kind("agent") or waiting,
        "twins": of_kind("twin"),
        "baselines": of_kind("baseline"),
    }


def standing_json(standing: "Standing") -> dict[str, Any]:
    return {
        **standing._asdict(),
        **{name: getattr(standing, name) / WAD for name in ("balance_usd", "pnl_usd", "inference_usd")},
        "measures": standing.measures._asdict(),
        "verdict": standing.verdict._asdict(),
    }
