"""Whether a battle is being played as it should be."""

from agent.ledger.timing import skip_delay
from agent.store.battles import ENDED, Battle

HEARTBEAT_SECONDS = 5
QUIET_SECONDS = 30


def is_running(battle: Battle, now: float) -> bool:
    return battle.status != ENDED and battle.heartbeat_at is not None and now - battle.heartbeat_at <= QUIET_SECONDS


def problems(battle: Battle, open_incidents: list[str], abandoned_agents: list[str], now: float) -> list[str]:
    """What an operator should look into. Empty when all is well."""
    if battle.status == ENDED:
        return []
    found = []
    if battle.heartbeat_at is None:
        found.append("no runner has started yet")
    elif not is_running(battle, now):
        found.append(f"the runner has been quiet for {now - battle.heartbeat_at:,.0f} s")
    elif battle.is_live and now > battle.grid.boundary(battle.settled_round + 2) + skip_delay(battle.round_seconds):
        found.append(f"round {battle.settled_round + 1} should have been settled by now")
    if is_running(battle, now):
        found += [f"the process that plays {name} has died, though others go on" for name in abandoned_agents]
    return found + open_incidents
