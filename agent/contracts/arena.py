"""One deployed arena. Its whole history is read from contract state, so no node has to keep logs or old blocks."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from eth_utils.crypto import keccak

from agent.chain.abi import checksum
from agent.chain.node import Log, Node
from agent.contracts.artifacts import artifacts
from agent.contracts.contract import Call, Contract
from agent.contracts.deployment import Deployment
from agent.contracts.records import Action, Agent, Batch, Entry, Kind, Page, Status
from agent.decision import Leg, Legs
from agent.errors import MettleError
from agent.ledger import Boundary, Outcome, Rails
from agent.ledger.index import Gates
from agent.units import Grid

_ROWS_A_CALL = 400
"""Each costs the node about 25,000 gas to read, and hosted nodes cap a call at 30 million or more."""
_LEG_BITS, _SIZE_BITS = 18, 14
_SEALED_EVENT = "DecisionExecuted(address,uint32,(uint8,uint16)[],bytes32)"


class Arena:
    def __init__(self, node: Node, deployment: Deployment) -> None:
        node.errors = [artifact.abi for artifact in artifacts().values()]
        self.node, self.deployment = node, deployment
        addresses = deployment.contracts
        self.market = Contract(node, "Market", addresses.Market)
        self.identity = Contract(node, "IdentityRegistry", addresses.IdentityRegistry)
        self.factory = Contract(node, "VaultFactory", addresses.VaultFactory)
        self.runner = Contract(node, "AIRunner", addresses.AIRunner)
        self.index = Contract(node, "AllocationController", addresses.AllocationController)
        self.reporters = Contract(node, "ReporterQuorum", addresses.ReporterQuorum)
        self._lens = Contract(node, "ArenaLens", addresses.ArenaLens)
        self._legs = lru_cache(1024)(self._unpack)

    def check(self) -> None:
        """Refuse another chain, code that is not Mettle's, and contracts that belong to different arenas."""
        if self.node.chain_id != self.deployment.chain_id:
            raise MettleError(
                f"the node is on chain {self.node.chain_id}, but the addresses in deployed.json are for chain "
                f"{self.deployment.chain_id}"
            )
        addresses = self.deployment.contracts
        for name, address in addresses:
            if not artifacts()[name].matches(code := self.node.code(address)):
                found = "other code than this version of Mettle's" if code else "no contract"
                raise MettleError(f"deployed.json has {name} at {address}, where the chain has {found}")
        for holder, getter, name in _WIRING:
            if Contract(self.node, holder, getattr(addresses, holder)).read(getter) != getattr(addresses, name):
                raise MettleError(f"the {holder} and the {name} in deployed.json belong to different arenas")

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.market.read("genesis"), self.market.read("roundLength"))

    @cached_property
    def fee_bps(self) -> int:
        return int(self.market.read("feeBps"))

    @cached_property
    def gates(self) -> Gates:
        return Gates(self.index.read("minEpochs"), self.index.read("minScore"))

    @cached_property
    def assets(self) -> tuple[str, ...]:
        return tuple(Contract(self.node, "TestToken", token).read("symbol") for token in self.market.read("tokens"))

    @cached_property
    def usd(self) -> Contract:
        return Contract(self.node, "TestToken", self.market.read("usd"))

    def vault(self, address: str) -> Contract:
        return Contract(self.node, "StrategyVault", address)

    def fetch_status(self, vaults: Sequence[str], block: int | None = None) -> Status:
        next_boundaries: dict[str, int] = {}
        ready: list[str] = []
        for some in _chunks(vaults, _ROWS_A_CALL):
            *arena, boundaries, states = self._lens.read("status", some, block=block)
            next_boundaries |= {vault: boundary for vault, boundary in zip(some, boundaries, strict=True) if boundary}
            ready += [vault for vault, state in zip(some, states, strict=True) if state != Boundary.PENDING]
        return Status._make([*arena, next_boundaries, ready])

    def fetch_agents(self, first: int = 0, block: int | None = None) -> list[Agent]:
        agents: list[Agent] = []
        while rows := self._lens.read("agents", first + len(agents), _ROWS_A_CALL, block=block):
            for vault, name, trader, (agent_id, launch_round, *rails) in rows:
                agents.append(
                    Agent(first + len(agents), vault, name.decode(), trader, agent_id, launch_round, Rails(*rails))
                )
        return agents

    def fetch_pages(self, vaults: Sequence[str], first: int, last: int) -> Iterator[Page]:
        """The boundaries from `first` to `last`, a few in memory at a time."""
        step = max(1, _ROWS_A_CALL // (len(vaults) + 2))
        for start in range(first, last + 1, step):
            count = min(step, last + 1 - start)
            answers = [self._lens.read("history", some, start, count) for some in _chunks(vaults, _ROWS_A_CALL)]
            for boundary, parts in enumerate(zip(*answers, strict=True), start):
                state, priced_by, observed_at, prices, deposits, redemptions, _ = parts[0]
                entries = (self._entry(*row) for part in parts for row in part[-1])
                yield Page(
                    boundary,
                    Boundary(state),
                    priced_by,
                    observed_at,
                    dict(zip(self.assets, prices, strict=False)),  # there are none while it is pending
                    Batch(*deposits),
                    Batch(*redemptions),
                    dict(zip(vaults, entries, strict=True)),
                )

    def fetch_actions(self, first: int, end: int) -> list[Action]:
        return [
            Action(boundary, Kind(kind), value)
            for start in range(first, end, _ROWS_A_CALL)
            for boundary, kind, value in self._lens.read("indexActions", start, min(_ROWS_A_CALL, end - start))
        ]

    def fetch_scores(self, vault: str, first: int, last: int) -> list[int | None]:
        """The ValidationRegistry's answer for each round; None where it has none."""
        return [
            None if score < 0 else score
            for start in range(first, last + 1, _ROWS_A_CALL)
            for score in self._lens.read("scores", vault, start, min(_ROWS_A_CALL, last + 1 - start))
        ]

    def fetch_seals(self, first_block: int, last_block: int) -> Iterator[tuple[str, int, Log]]:
        """The vault, round and event of each decision sealed in these blocks. Only a transaction's hash needs logs."""
        for event in self.node.logs(self.runner.address, [keccak(text=_SEALED_EVENT)], first_block, last_block):
            yield checksum(f"0x{event.topics[1][-20:].hex()}"), int.from_bytes(event.topics[2]), event

    def seal(self, vault: str, round_: int, legs: Legs, rationale_hash: bytes) -> Call:
        numbered = [(self.assets.index(asset), size_bps) for asset, size_bps in legs]
        return self.runner.call("runEpochAI", vault, round_, numbered, "", rationale_hash)

    def _entry(self, crossed: bool, outcome: int, legs: int, *rest: Any) -> Entry:
        sealed_at, rationale_hash, share_price, deposits, redemptions = rest
        flows = Batch(*deposits), Batch(*redemptions)
        return Entry(crossed, Outcome(outcome), self._legs(legs), sealed_at, rationale_hash, share_price, *flows)

    def _unpack(self, packed: int) -> Legs:
        legs = []
        while packed:
            packed, leg = divmod(packed, 1 << _LEG_BITS)
            asset, size_bps = divmod(leg, 1 << _SIZE_BITS)
            legs.append(Leg(self.assets[asset], size_bps))
        return tuple(legs)


_WIRING = (
    ("ArenaLens", "factory", "VaultFactory"),
    ("ArenaLens", "index", "AllocationController"),
    ("VaultFactory", "market", "Market"),
    ("VaultFactory", "identity", "IdentityRegistry"),
    ("VaultFactory", "runner", "AIRunner"),
    ("VaultFactory", "implementation", "StrategyVault"),
    ("StrategyVault", "validation", "ValidationRegistry"),
    ("AIRunner", "reputation", "ReputationRegistry"),
    ("AllocationController", "market", "Market"),
    ("Market", "priceSource", "ReporterQuorum"),
)


def _chunks(vaults: Sequence[str], size: int) -> list[Sequence[str]]:
    """At least one, since a call also answers for the arena as a whole."""
    return [vaults[start : start + size] for start in range(0, len(vaults) or 1, size)]
