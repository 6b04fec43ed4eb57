"""What the ArenaLens returns."""

from enum import IntEnum
from typing import NamedTuple

from agent.decision import Legs
from agent.ledger import Boundary, Outcome, Prices, Rails


class Status(NamedTuple):
    time: int
    latest_mark: int
    halted: bool
    vault_count: int
    index_open_boundary: int
    index_action_count: int
    next_boundaries: dict[str, int]
    """For each vault that has one, the next boundary that it must cross."""
    ready: list[str]
    """The vaults that can cross it now."""

    def settled_through(self, current_round: int) -> int:
        """The newest boundary that no vault, nor the index, has yet to cross."""
        waiting = [*self.next_boundaries.values(), self.index_open_boundary or current_round + 1]
        return min(current_round, min(waiting) - 1)


class Agent(NamedTuple):
    place: int
    """Its order of launch, from 0."""
    vault: str
    name: str
    trader: str
    agent_id: int
    launch_round: int
    rails: Rails


class Batch(NamedTuple):
    requested: int
    returned: int


class Entry(NamedTuple):
    """What a vault recorded at one boundary."""

    crossed: bool
    outcome: Outcome
    legs: Legs
    sealed_at: int
    rationale_hash: bytes
    share_price: int
    deposits: Batch
    redemptions: Batch


class Page(NamedTuple):
    """Everything at one boundary."""

    boundary: int
    state: Boundary
    priced_by: int
    observed_at: int
    prices: Prices
    index_deposits: Batch
    index_redemptions: Batch
    entries: dict[str, Entry]


class Kind(IntEnum):
    REDEEM = 0
    RECALL = 1
    ADMIT = 2
    ALLOCATE = 3


class Action(NamedTuple):
    """Something that moved the index's books between two boundaries. `AllocationController.Action` explains `value`."""

    boundary: int
    kind: Kind
    value: int
