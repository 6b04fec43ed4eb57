"""The whole arena on the Python ledger, replayed from the chain's inputs and checked against its outputs.

The runner, `mettle sync` and `mettle verify` all read the chain through this, so nothing reaches the board that the
ledger and the contracts do not agree on.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from agent.chain.abi import checksum
from agent.contracts.arena import Arena
from agent.contracts.records import Action, Agent, Batch, Entry, Kind, Page, Status
from agent.errors import MettleError
from agent.ledger import Boundary, Crossing, Outcome, Vault
from agent.ledger.index import Gates, Index, judge
from agent.ledger.timing import seal_lead
from agent.review.snapshots import SavedVault
from agent.units import iso


class MismatchError(MettleError):
    """Two things that must agree do not."""


def expect(what: str, recomputed: object, found: object, where: str = "the chain") -> None:
    if recomputed != found:
        raise MismatchError(f"{what}: {where} has {found}, but it recomputes to {recomputed}")


@dataclass(slots=True)
class Account:
    agent: Agent
    vault: SavedVault
    crossing: Crossing = field(default_factory=Crossing)
    """The last boundary's."""


@dataclass(slots=True)
class Books:
    gates: Gates
    boundary: int = 0
    """The last that was crossed."""
    accounts: dict[str, Account] = field(default_factory=dict)
    """By vault, in order of launch."""
    index: Index = field(default_factory=Index)
    actions_applied: int = 0

    def fetch_status(self, arena: Arena, block: int | None) -> Status:
        """Also opens an account for each agent launched since the last look."""
        status = arena.fetch_status(list(self.accounts), block)
        if status.vault_count <= len(self.accounts):
            return status
        for agent in arena.fetch_agents(len(self.accounts), block):
            self.accounts[agent.vault] = Account(
                agent, Vault(arena.grid, arena.fee_bps, agent.rails, agent.launch_round)
            )
        return self.fetch_status(arena, block)

    def follow(self, arena: Arena, status: Status, last: int) -> Iterator[Page]:
        """Yield each page up to `last`, for the caller to cross or stop at. `status` must show them settled.

        What is settled never changes, so pages are read at the newest block, which every node has.
        """
        actions = iter(arena.fetch_actions(self.actions_applied, status.index_action_count))
        waiting = next(actions, None)
        for page in arena.fetch_pages(list(self.accounts), self.boundary + 1, last):
            due = []
            while waiting is not None and waiting.boundary <= page.boundary:
                due.append(waiting)
                waiting = next(actions, None)
            self.apply(due)
            yield page

    def apply(self, actions: Iterable[Action]) -> None:
        """Repeat what was done to the index in the round in progress. The rule sets the amounts, here as there."""
        admitted = []
        for action in actions:
            self.actions_applied += 1
            if action.kind is Kind.REDEEM:
                self.index.request_redeem(action.value)
            elif action.kind is Kind.RECALL:
                self.index.recall(self.weights(), self.prices())
            elif action.kind is Kind.ADMIT:
                admitted.append(checksum(f"0x{action.value:040x}"))
            else:
                self.index.admit(admitted, self.weights())
                named = [vault for place, vault in enumerate(self.index.holdings) if action.value >> place & 1]
                self.index.fund(sorted(named, key=str.lower), self.weights(), self.prices())
                admitted = []

    def cross(self, page: Page) -> None:
        """Raises `MismatchError` at the first figure that the chain has otherwise."""
        for vault, entry in page.entries.items():
            account = self.accounts[vault]
            account.crossing = _cross(account, page, entry)
        self._cross_index(page)
        self.boundary = page.boundary

    def weights(self) -> dict[str, int]:
        return {
            vault: judge(account.vault.evidence, self.boundary, self.gates, account.crossing.share_price)[0]
            for vault, account in self.accounts.items()
        }

    def prices(self) -> dict[str, int]:
        return {vault: account.crossing.share_price for vault, account in self.accounts.items()}

    def _cross_index(self, page: Page) -> None:
        index, fills = self.index, {}
        for vault, holding in index.holdings.items():
            entry = page.entries[vault]
            fills[vault] = (
                _part(holding.allocating_usd, entry.deposits),
                _part(holding.recalling_shares, entry.redemptions),
            )
        where = f"the index at boundary {page.boundary}"
        expect(f"{where}, shares redeemed", index.leaving_shares, page.index_redemptions.requested)
        settled = index.settle(self.prices(), fills, page.index_deposits.requested)
        expect(f"{where}, shares minted", settled.minted_shares, page.index_deposits.returned)
        expect(f"{where}, dollars paid", settled.paid_usd, page.index_redemptions.returned)


def _cross(account: Account, page: Page, entry: Entry) -> Crossing:
    vault, where = account.vault, f"{account.agent.name} at boundary {page.boundary}"
    sealed = entry.outcome is not Outcome.NONE
    if not entry.crossed:
        carried = page.state is Boundary.SKIPPED and bool(vault.legs)
        if sealed or entry.deposits.requested or entry.redemptions.requested or (vault.epoch_round and not carried):
            raise MismatchError(f"{where}: the chain passed over a boundary where the vault had business")
        return account.crossing.jumped()

    closes_at = vault.grid.boundary(page.boundary) - seal_lead(vault.grid.round_seconds)
    if sealed and entry.sealed_at >= closes_at:
        raise MismatchError(f"{where}: sealed at {iso(entry.sealed_at)}, after sealing closed at {iso(closes_at)}")
    flows = entry.deposits.requested, entry.redemptions.requested
    crossing = vault.cross(page.boundary, page.prices, entry.legs if sealed else None, *flows, page.state)
    expect(f"{where}, share price", crossing.share_price, entry.share_price)
    expect(f"{where}, outcome", crossing.outcome.name, entry.outcome.name)
    expect(f"{where}, shares minted", crossing.minted_shares, entry.deposits.returned)
    expect(f"{where}, dollars paid", crossing.paid_usd, entry.redemptions.returned)
    return crossing


def _part(amount: int, batch: Batch) -> int:
    return amount * batch.returned // batch.requested if amount and batch.requested else 0
