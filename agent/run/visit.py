"""Opens a battle's chain for a command that plays no rounds."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agent.battle.plan import Flags, Plan, make_plan
from agent.contracts.deployment import Deployment, load_deployment
from agent.home import Home
from agent.run import lifecycle
from agent.run.session import find_arena, open_market
from agent.run.venue import Venue, open_venue
from agent.store import battles
from agent.store.battles import Battle
from agent.store.database import Store


def stored_battle(home: Home, flags: Flags, battle_id: int | None = None) -> Battle | None:
    """The battle that these flags mean, if the home has it. None when they name a public chain that it has none on."""
    network = make_plan(flags).settings.network
    battle = None
    if home.has_store:
        with closing(Store(home.store_url)) as store, store.read() as db:
            battle = battles.get(db, battle_id) if battle_id else battles.newest(db)
    if battle is None and (battle_id or network.is_local):
        raise battles.no_battle(battle_id)
    if (
        battle
        and not (battle_id or network.is_local)
        and (battle.is_local or _is_elsewhere(battle, network.deployment))
    ):
        return None
    return battle


def _is_elsewhere(battle: Battle, deployment: Path) -> bool:
    """Whether the file now describes another arena than the battle's."""
    return deployment.exists() and load_deployment(deployment) != Deployment.model_validate(battle.deployment)


@contextmanager
def visit(home: Home, flags: Flags, battle_id: int | None = None) -> Iterator[tuple[Venue, Plan]]:
    """On a public chain that the home has no battle on, this starts one, since the journal needs one to belong to."""
    battle = stored_battle(home, flags, battle_id)
    with closing(Store(home.store_url)) as store:
        arena = None
        if battle is None:
            plan = make_plan(flags)
            arena = find_arena(plan)
            battle = lifecycle.join(store, plan, open_market(plan, arena), arena, declared=True)
        else:
            plan = lifecycle.plan_for(store, battle, flags)
        # A local chain that was never deployed must get the roster that its battle was made with.
        settings = lifecycle.stored_plan(store, battle).settings if battle.is_local else plan.settings
        with open_venue(home, store, battle, settings, arena) as venue:
            yield venue, plan
