"""One agent's whole record."""

from typing import Any

from agent.stats import signed_percent
from dashboard import charts
from dashboard.address import Address
from dashboard.arena import Arena, Player
from dashboard.loaders import Records, sample
from dashboard.views import equity

DECISIONS = 12
REVIEWS = 6
_EVENTFUL = ("changed", "kept", "rolled_back", "held")


def view(records: Records, arena: Arena, address: Address) -> dict[str, Any]:
    agent = arena.agent_or_leader(address.agent)
    if agent is None:
        return {"agent": None}
    twin = arena.twin_of(agent)
    decisions = records.looking_back("decisions", DECISIONS, address.round, agent=agent.name)
    return {
        "agent": agent,
        "twin": twin,
        "equity": equity.chart(records, arena, [agent, twin] if twin else [agent]),
        "drawdown": _drawdown(records, arena, agent),
        "decisions": decisions,
        "results": records.by_round("results", [row["round"] for row in decisions.rows], agent=agent.name),
        "reviews": records.looking_back("reviews", REVIEWS, address.round, agent=agent.name, status=_EVENTFUL),
    }


def _drawdown(records: Records, arena: Arena, agent: Player) -> charts.Chart | None:
    rounds = sample(arena.first_round - 1, arena.settled_round)
    falls = {round_: -fall for round_, fall in records.curves([agent.name], rounds, "drawdown")[agent.name].items()}
    series = charts.Series.of(agent, equity.from_zero(agent, falls, rounds))
    return charts.lines([series], rounds, signed_percent, arena.places, filled=True)
