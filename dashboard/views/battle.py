"""The front page."""

from typing import Any, NamedTuple

from agent.decision import Status
from agent.store.reader import Row
from dashboard.address import Address
from dashboard.arena import Arena, Player
from dashboard.loaders import Records, Window
from dashboard.views import equity

RIVALS = ("ZERO", "MAX")
MAX_CURVES = 24
TAUNTS = 60
COMMENTS = 6
_THOUGHT_OUT = tuple(status.value for status in Status if status is not Status.HELD)


class Corner(NamedTuple):
    agent: Player
    current: Row | None
    """Its decision for the round in play, or for the last if the battle is over."""
    upcoming: Row | None
    reasoning: Row | None
    """The newest decision that was more than keeping its position."""
    taunt: Row | None
    review: Row | None
    change: Row | None
    """The newest review that moved its parameters."""


def view(records: Records, arena: Arena, address: Address) -> dict[str, Any]:
    pair = _pair(arena, address)
    featured = {agent.name: agent for agent in (*pair, *arena.agents.values())}
    in_play = arena.settled_round if arena.has_ended else arena.settled_round + 1
    marks = records.newest("rounds", 2)
    return {
        "equity": equity.chart(records, arena, list(featured.values())[:MAX_CURVES]),
        "undrawn": max(len(featured) - MAX_CURVES, 0),
        "corners": [_corner(records, agent, in_play) for agent in pair],
        "in_play": in_play,
        "talk": _talk(records, arena, address),
        "comments": records.newest("messages", COMMENTS, kind="commentary"),
        "mark": marks[0] if marks else None,
        "mark_before": marks[1] if len(marks) > 1 else None,
    }


def _pair(arena: Arena, address: Address) -> list[Player]:
    """The viewer's choices; else ZERO and MAX; else the first to join."""
    chosen = [name if name in arena.agents else None for name in (address.left, address.right)]
    names = dict.fromkeys((*RIVALS, *(agent.name for agent in arena.roster)))
    spare = (name for name in names if name in arena.agents and name not in chosen)
    return [arena.agents[name] for choice in chosen if (name := choice or next(spare, None))]


def _corner(records: Records, agent: Player, in_play: int) -> Corner:
    name = agent.name
    decisions = records.by_round("decisions", (in_play, in_play + 1), agent=name)
    position = decisions.get(in_play), decisions.get(in_play + 1)
    reasoning = records.latest("decisions", agent=name, status=_THOUGHT_OUT)
    review = records.latest("reviews", agent=name)
    if review is None:  # only a review taunts
        return Corner(agent, *position, reasoning, None, None, None)
    taunt = records.latest("messages", agent=name, kind="taunt")
    change = records.latest("reviews", agent=name, status=("changed", "rolled_back"))
    return Corner(agent, *position, reasoning, taunt, review, change)


def _talk(records: Records, arena: Arena, address: Address) -> Window:
    """A battle under way shows the newest taunts. One that is over replays them from the start."""
    if address.round is not None or arena.has_ended:
        return records.looking_forward("messages", TAUNTS, address.round or 0, kind="taunt")
    newest = records.newest("messages", 2 * TAUNTS, kind="taunt")
    return Window(newest[:TAUNTS][::-1], newest[-1]["round"] if len(newest) > TAUNTS else None, None)
