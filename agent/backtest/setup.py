"""What a backtest is to play: the settings, the prices and the number of rounds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from agent.backtest.game import Game
from agent.battle.contestant import Entrant, Table, field_contestants
from agent.battle.plan import SIMULATED_ROUNDS, Flags, Plan, make_plan
from agent.errors import MettleError
from agent.market.base import Market
from agent.settings.network import LOCAL
from agent.units import WAD, format_duration

if TYPE_CHECKING:
    from agent.store.database import Store

MAX_AGENT_ROUNDS = 100_000_000
_LAST_TIME = 253_402_300_799


class Setup(NamedTuple):
    plan: Plan
    market: Market
    rounds: int

    @property
    def table(self) -> Table:
        arena = self.plan.settings.arena
        return Table(self.market, arena.fee_bps, arena.capital_usd * WAD, backtest=True)

    def game(self, entrants: Sequence[Entrant]) -> Game:
        return Game(entrants, self.market, self.plan.settings, self.rounds)

    def fresh_game(self, store: "Store | None") -> Game:
        """With the agents' own models, whose calls go to `store`."""
        return self.game(field_contestants(self.plan.settings.agents, self.table, store))


def set_up(flags: Flags, rounds: int | None) -> Setup:
    """A `[network]` table is passed over, so that the file of a live agent can be tested as it is."""
    plan = make_plan(flags._replace(network=(LOCAL,)))
    settings, market = plan.settings, plan.open_market()
    limits = [rounds, settings.duration_rounds(settings.round), market.last_boundary and market.last_boundary - 1]
    rounds = min(filter(None, limits), default=SIMULATED_ROUNDS)
    if rounds * len(settings.agents) > MAX_AGENT_ROUNDS:
        raise MettleError(
            f"{rounds:,} rounds of {len(settings.agents):,} agents are over the limit of {MAX_AGENT_ROUNDS:,} "
            "agent-rounds; test fewer of either"
        )
    if market.grid.boundary(rounds + 1) > _LAST_TIME:
        raise MettleError(f"{rounds:,} rounds of {format_duration(settings.round)} run past the year 9999; test fewer")
    return Setup(plan, market, rounds)
