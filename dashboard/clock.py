"""What the wall clock says about a battle: what comes next, and whether it has stalled."""

from typing import NamedTuple

from agent.battle.health import QUIET_SECONDS
from agent.ledger.timing import mark_tolerance
from agent.units import Mode
from dashboard.arena import Arena
from dashboard.wording import span


class Countdown(NamedTuple):
    label: str
    until: int


def countdown(arena: Arena, now: float) -> Countdown | None:
    """Only a live battle keeps to the wall clock."""
    if arena.has_ended or arena.battle["mode"] != Mode.LIVE:
        return None
    next_round = max(arena.grid.round_at(now) + 1, arena.first_round)
    last_round = arena.battle["last_round"]
    if last_round is not None and next_round > last_round:
        return Countdown("Battle ends in", arena.grid.boundary(last_round + 1))
    return Countdown(f"Round {next_round:,} starts in", arena.grid.boundary(next_round))


def warning(arena: Arena, now: float) -> str | None:
    if arena.has_ended:
        return None
    heartbeat_at = arena.battle["heartbeat_at"]
    if heartbeat_at is None:
        return "No runner has taken up this battle yet."
    if now - heartbeat_at > QUIET_SECONDS:
        return f"The runner has gone quiet: nothing heard for {span(now - heartbeat_at)}."
    return None


def overdue(arena: Arena, now: float) -> str | None:
    """A live round that is over but has no result, as when no feed has a fresh price."""
    if arena.has_ended or arena.battle["mode"] != Mode.LIVE:
        return None
    round_ = arena.settled_round + 1
    late_seconds = now - arena.grid.boundary(round_ + 1)
    if late_seconds <= mark_tolerance(arena.grid.round_seconds) + QUIET_SECONDS:
        return None
    return f"Round {round_:,} ended {span(late_seconds)} ago and is still waiting for its prices or its settlement."
