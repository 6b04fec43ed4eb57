"""The packaged contracts on a local chain, driven by hand with no runner."""

from contextlib import closing, contextmanager
from itertools import count

from agent.chain.keys import local_key
from agent.chain.local import local_chain
from agent.chain.sender import Sender
from agent.contracts.arena import Arena
from agent.contracts.deploy import Terms, deploy, launch, request_deposit
from agent.contracts.proof import mark_message, mark_proof
from agent.ledger import Rails
from agent.ledger.index import Gates
from agent.store.database import Store
from agent.store.journal import Journal
from agent.store.tables import battles
from agent.units import DAY, HOUR, PRICE_SCALE, Grid
from support.rows import row

ASSETS = ("mETH", "fBTC", "MNT", "MI4", "USDY")
OPENING_PRICES = dict(zip(ASSETS, (price * PRICE_SCALE for price in (3_000, 60_000, 1, 100, 1)), strict=True))


class Rig:
    def __init__(self, chain, journal, grid, gates, fee_bps):
        self.chain, self.grid, self.prices, self.round, self.vaults = chain, grid, dict(OPENING_PRICES), 0, []
        self.keys = [Sender(chain.node, journal, local_key(index)) for index in range(10)]
        self.deployer, self.operator, self.reporter, self.depositor = self.keys[:4]
        terms = Terms(self.operator.address, [self.reporter.address], 1, ASSETS, grid, fee_bps, gates)
        self.arena = Arena(chain.node, deploy(chain.node, self.deployer, terms))
        self._journal, self._intents = journal, count()

    def send(self, call, sender=None):
        return call.send(sender or self.operator, f"call:{next(self._intents)}")

    def launch(self, rails=None, trader=None, name=None):
        """Returns the gas of `launchAgent`."""
        name = name or f"Agent {len(self.vaults)}"
        launch(self.arena, self.deployer, name, (trader or self.operator).address, rails or Rails())
        self.vaults.append(self.arena.factory.read("vaults", len(self.vaults)))
        return self._journal.of_intent(self.deployer.address, f"launch:{name}")[0].gas_used

    def deposit(self, fund, amount_usd, sender=None):
        return request_deposit(self.arena, sender or self.depositor, fund, amount_usd, f"deposit:{next(self._intents)}")

    def seal(self, decisions, sender=None):
        """`decisions` is legs by vault, for the next round."""
        calls = [self.arena.seal(vault, self.round + 1, legs, b"\x01" * 32) for vault, legs in decisions.items()]
        batch = self.arena.runner.call("multicall", [call.data for call in calls])
        return self.send(calls[0] if len(calls) == 1 else batch, sender)

    def reach_boundary(self):
        self.round += 1
        self.chain.advance_to(self.grid.boundary(self.round))

    def mark(self, boundary=None):
        boundary = boundary or self.round
        at, prices = self.grid.boundary(boundary), list(self.prices.values())
        signature = local_key(2).sign_message(mark_message(self.arena.deployment, boundary, at, prices)).signature
        proof = mark_proof(at, prices, {self.reporter.address: bytes(signature)})
        return self.send(self.arena.market.call("mark", boundary, proof))

    def settle(self, steps=20):
        return self.send(self.arena.runner.call("settle", self.vaults, steps))


@contextmanager
def open_rig(folder, round_seconds=4 * HOUR, gates=None, fee_bps=10):
    grid = Grid(20_000 * DAY, round_seconds)
    with closing(Store(f"sqlite:///{folder}/rig.db")) as store:
        with store.write() as db:
            db.execute(battles.insert(), row(battles))
        journal = Journal(store, 1)
        with local_chain(folder / "chain", journal, grid.genesis, virtual=True) as chain:
            yield Rig(chain, journal, grid, gates or Gates(), fee_bps)
