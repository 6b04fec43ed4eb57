"""The walk through an arena's history. The first mismatch ends it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from agent.battle.books import Books, expect
from agent.contracts.arena import Arena
from agent.contracts.records import Page
from agent.ledger import Crossing, Outcome
from agent.ledger.index import Holding


class Witness(Protocol):
    """Something off the chain that tells the same story, or should."""

    def check(self, page: Page, before: Mapping[str, Crossing], books: Books) -> None:
        """`books` has just crossed the page, and `before` is each vault's previous crossing. Raises `MismatchError`."""

    def conclude(self, books: Books, last_sealable_round: int) -> str:
        """Raise if it tells of more than the chain has. Otherwise say what was checked."""


class Report(NamedTuple):
    boundary: int
    """Everything up to here is settled, and was checked."""
    counts: Mapping[str, int]
    witnessed: list[str]


class _Present(NamedTuple):
    """The index as the chain has it now."""

    weights: dict[str, int]
    holdings: dict[str, Holding]
    cash_usd: int


def audit(arena: Arena, witnesses: Sequence[Witness]) -> Report:
    books, node = Books(arena.gates), arena.node
    with node.turn():
        block = node.confirmed().number
        status = books.fetch_status(arena, block)
        current = arena.grid.round_at(status.time)
        last = status.settled_through(current)
        present = _fetch_present(arena, books.accounts, block) if last == current else None

    counts: Counter[str] = Counter(vaults=len(books.accounts))
    scores: dict[str, dict[int, int | None]] = defaultdict(dict)
    for page in books.follow(arena, status, last):
        before = {vault: account.crossing for vault, account in books.accounts.items()}
        books.cross(page)
        for vault, entry in page.entries.items():
            counts.update(share_prices=entry.crossed, decisions=entry.outcome is not Outcome.NONE)
            if closed := books.accounts[vault].crossing.closed:
                scores[vault][closed.round] = closed.score
        for witness in witnesses:
            witness.check(page, before, books)

    counts["scores"] = sum(_check_scores(arena, books, vault, scores[vault]) for vault in books.accounts)
    if present:
        books.apply(arena.fetch_actions(books.actions_applied, status.index_action_count))
        _check_present(books, present)
    counts["index_actions"] = books.actions_applied
    return Report(last, counts, [witness.conclude(books, current + 1) for witness in witnesses])


def _check_scores(arena: Arena, books: Books, vault: str, scores: Mapping[int, int | None]) -> int:
    account = books.accounts[vault]
    # An epoch that is still open on the ledger may be answered on the chain at any moment.
    first, end = account.agent.launch_round + 1, account.vault.epoch_round or books.boundary
    for round_, answer in enumerate(arena.fetch_scores(vault, first, end - 1), first):
        expect(f"{account.agent.name} in round {round_}, score", scores.get(round_), answer, "the ValidationRegistry")
    return sum(score is not None for score in scores.values())


def _fetch_present(arena: Arena, vaults: Iterable[str], block: int) -> _Present:
    index = arena.index
    weights = {vault: index.read("weightOf", vault, block=block) for vault in vaults}
    held = {
        vault: Holding(*index.read("holdingOf", vault, block=block)) for vault in index.read("holdings", block=block)
    }
    return _Present(weights, held, index.read("cashUSD", block=block))


def _check_present(books: Books, present: _Present) -> None:
    """Every earlier weight went into an amount that the index moved, so these totals vouch for those too."""
    for vault, weight in books.weights().items():
        name = books.accounts[vault].agent.name
        expect(f"the index's weight for {name}", weight, present.weights[vault])
        expect(f"the index's holding of {name}", books.index.holdings.get(vault), present.holdings.get(vault))
    expect("the index's cash", books.index.cash_usd, present.cash_usd)
