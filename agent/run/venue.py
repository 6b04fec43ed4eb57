"""A battle's chain, open and checked: the local one, deployed on first use, or a public one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from eth_account.signers.local import LocalAccount

from agent.chain.keys import local_key
from agent.chain.local import LocalChain, local_chain
from agent.chain.node import connect
from agent.chain.sender import Sender
from agent.contracts.arena import Arena
from agent.contracts.deploy import Terms, deploy, launch, request_deposit
from agent.contracts.deployment import Deployment, load_deployment
from agent.errors import MettleError
from agent.home import Home
from agent.ledger.index import Gates
from agent.ledger.vault import STAKE_USD
from agent.settings.battle import BattleSettings
from agent.settings.network import NetworkSettings
from agent.store import battles
from agent.store.battles import Battle
from agent.store.database import Store
from agent.store.journal import Journal
from agent.units import WAD

DEPLOYER, OPERATOR, REPORTER, DEPOSITOR = range(4)
"""Which of anvil's accounts plays each part on the local chain."""
_USUAL_DRIFT_SECONDS = 5


@dataclass
class Venue:
    store: Store
    battle: Battle
    arena: Arena
    journal: Journal
    local: LocalChain | None
    _senders: dict[str, Sender] = field(default_factory=dict)
    _chain_lead_seconds: float = 0

    def sender(self, account: LocalAccount) -> Sender:
        if account.address not in self._senders:
            self._senders[account.address] = Sender(self.arena.node, self.journal, account)
        return self._senders[account.address]

    def read_clock(self) -> float:
        """The battle's time, from the chain. Between readings, `now` gives it for a live battle."""
        chain_time = self.arena.node.head().timestamp
        if not self.battle.is_live:
            return chain_time
        self._chain_lead_seconds = 0
        self.keep_up_with(chain_time)
        return self.now()

    def keep_up_with(self, chain_time: int) -> None:
        """If this machine's clock is slow, the chain's decides what is past. A sequencer runs a little ahead anyway."""
        lead = chain_time - time.time()
        if lead > max(self._chain_lead_seconds, _USUAL_DRIFT_SECONDS):
            self._chain_lead_seconds = lead

    def now(self) -> float:
        return time.time() + self._chain_lead_seconds

    def refresh(self) -> Battle:
        with self.store.read() as db:
            self.battle = battles.get(db, self.battle.id)
        return self.battle


def connect_arena(network: NetworkSettings, deployment: Deployment | None = None) -> Arena:
    deployment = deployment or load_deployment(network.deployment)
    arena = Arena(connect(network), deployment)
    arena.check()
    # The lens is deployed last, and records are read through it at the confirmed block.
    if not arena.node.code(deployment.contracts.ArenaLens, arena.node.confirmed().number):
        needed = arena.node.policy.confirmations
        raise MettleError(f"the arena's deployment does not have its {needed} confirmations yet; try again in a moment")
    return arena


@contextmanager
def open_venue(
    home: Home,
    store: Store,
    battle: Battle,
    settings: BattleSettings,
    arena: Arena | None = None,
    port: int = 0,
    *,
    plays: bool = False,
) -> Iterator[Venue]:
    """`arena` saves connecting again to a public chain."""
    journal = Journal(store, battle.id)
    if not battle.is_local:
        arena = arena or connect_arena(settings.network, Deployment.model_validate(battle.deployment))
        yield Venue(store, battle, arena, journal, None)
        return
    # Once a live battle has ended nothing is priced any more, so a depositor need not wait for the wall clock.
    virtual = not battle.is_live or battle.status == battles.ENDED
    start_time = min(battle.genesis, battle.created_at) if battle.is_live else battle.genesis
    with local_chain(home.chain_dir(battle.id), journal, start_time, virtual=virtual, port=port, plays=plays) as chain:
        if battle.deployment is None:
            battle = battle._replace(deployment=_build(chain, journal, battle, settings).model_dump())
            with store.write() as db:
                battles.change(db, battle.id, deployment=battle.deployment)
        yield Venue(store, battle, Arena(chain.node, Deployment.model_validate(battle.deployment)), journal, chain)


def _build(chain: LocalChain, journal: Journal, battle: Battle, settings: BattleSettings) -> Deployment:
    """Deploy, launch the roster, and fund each vault and the index from the first boundary."""
    deployer, operator = Sender(chain.node, journal, local_key(DEPLOYER)), local_key(OPERATOR).address
    gates = Gates(settings.arena.min_epochs, settings.arena.min_score)
    terms = Terms(operator, [local_key(REPORTER).address], 1, battle.assets, battle.grid, battle.fee_bps, gates)
    arena = Arena(chain.node, deploy(chain.node, deployer, terms))
    for agent in settings.agents:
        launch(arena, deployer, agent.name, operator, agent.rails)
    for launched in arena.fetch_agents():
        vault = arena.vault(launched.vault)
        request_deposit(arena, deployer, vault, battle.capital_usd - STAKE_USD, f"fund:{launched.place}")
    request_deposit(arena, deployer, arena.index, settings.arena.index_usd * WAD - STAKE_USD, "fund:index")
    return arena.deployment
