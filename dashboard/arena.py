"""One battle and who plays in it: what every page starts from."""

from typing import NamedTuple

from agent.drawing import COLOURS
from agent.stats import BASELINES, Standing, board
from agent.store.reader import Row
from agent.units import Grid

DASHES = 3
"""Once the colours run out they come round again, with another kind of line."""
_CLOSE_RACE_BPS = 10


class Player(NamedTuple):
    """An agent, a twin or a baseline."""

    row: Row
    standing: Standing

    @property
    def name(self) -> str:
        return self.standing.name

    @property
    def kind(self) -> str:
        return self.standing.kind

    @property
    def avatar(self) -> str:
        return "" if self.kind == "baseline" else self.row["avatar"] or self.name[:1].upper()

    @property
    def paint(self) -> str:
        """The CSS classes that give it its colour and line."""
        if self.kind == "baseline":
            return f"baseline dash-{BASELINES.index(self.name) if self.name in BASELINES else 0}"
        lap, colour = divmod(self.row["slot"], COLOURS)
        return f"colour-{colour} " + ("twin" if self.kind == "twin" else f"dash-{lap % DASHES}")


class Arena:
    def __init__(self, battle: Row, agents: list[Row]) -> None:
        self.battle = battle
        self.id: int = battle["id"]
        self.grid = Grid(battle["genesis"], battle["round_seconds"])
        self.first_round: int = battle["first_round"]
        self.settled_round: int = battle["settled_round"]
        self.has_results = self.settled_round >= self.first_round
        self.has_ended: bool = battle["status"] == "ended"

        rows = {row["name"]: row for row in agents}
        standings = board(agents, battle["round_seconds"], battle["capital_usd"])
        self.players = {standing.name: Player(rows[standing.name], standing) for standing in standings}
        """By name, best first."""
        self.agents = {name: player for name, player in self.players.items() if player.kind == "agent"}
        self.baselines = [player for player in self.players.values() if player.kind == "baseline"]
        # A duel of one-minute rounds can be led by a hundredth of a percent.
        widest_bps = max((abs(agent.standing.net_return_bps) for agent in self.agents.values()), default=0)
        self.places = 4 if 0 < widest_bps < _CLOSE_RACE_BPS else 2
        """The decimal places of a return in percent."""
        self.leaders = [agent for agent in self.agents.values() if agent.standing.rank == 1]
        # Pickers keep the order of joining, so that they hold still while the ranks change.
        self.roster = sorted(self.agents.values(), key=lambda agent: agent.row["slot"])

    def agent_or_leader(self, name: str | None) -> Player | None:
        return next(iter(self.leaders), None) if name is None else self.agents.get(name)

    def twin_of(self, agent: Player) -> Player | None:
        return next((player for player in self.players.values() if player.row["twin_of"] == agent.name), None)

    def explorer(self, kind: str, identifier: str) -> str | None:
        """The link to a "tx" or an "address", on a public chain."""
        url = self.battle["explorer_url"] or ""
        return f"{url.rstrip('/')}/{kind}/{identifier}" if url.startswith(("https://", "http://")) else None
