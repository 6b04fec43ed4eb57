"""Holds the store's own rows against the chain: each round's marks and results, and the totals on the board."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from sqlalchemy import select

from agent.battle import board
from agent.battle.books import Books, MismatchError, expect
from agent.contracts.records import Page
from agent.ledger import Crossing
from agent.store import battles
from agent.store.battles import Battle
from agent.store.database import Store
from agent.store.exports import export_decisions
from agent.store.tables import results, rounds
from agent.verify.words import Told, Words

_WHERE = "the store"
_ROUNDS_A_PAGE = 100


def stored_witnesses(store: Store, battle: Battle) -> tuple["StoredRows", Words]:
    """Of the rounds that are settled now. A running battle's later rounds are left for the next check."""
    with store.read() as db:
        battle = battles.get(db, battle.id)
        agents = {row["vault"]: row for row in battles.agent_rows(db, battle.id) if row["vault"]}
    played = range(battle.first_round, battle.settled_round + 1)
    told = (Told.model_validate(record) for record in export_decisions(store, battle) if record["round"] in played)
    return StoredRows(store, battle, agents), Words(_WHERE, told, set(agents), played)


class StoredRows:
    def __init__(self, store: Store, battle: Battle, agents: Mapping[str, board.Row]) -> None:
        self._store, self._battle, self._agents = store, battle, agents
        self._loaded = range(0)
        self._marks: dict[int, Any] = {}
        self._results: dict[tuple[str, int], Any] = {}
        self._pnl_usd: Counter[str] = Counter()
        self._checked = 0

    def check(self, page: Page, before: Mapping[str, Crossing], books: Books) -> None:
        battle, boundary = self._battle, page.boundary
        if not battle.settled_rounds or not battle.first_round <= boundary <= battle.settled_round + 1:
            return
        if boundary not in self._loaded:
            self._load(boundary)
        if boundary not in self._marks:
            raise MismatchError(f"round {boundary} is on the chain, but missing from {_WHERE}")
        stored_prices = {asset: int(price) for asset, price in self._marks[boundary].items()}
        expect(f"the prices at boundary {boundary}", page.prices, stored_prices, _WHERE)
        for vault, account in books.accounts.items():
            first_round = max(battle.first_round, account.agent.launch_round + 1)
            if boundary > first_round and vault not in self._agents:
                raise MismatchError(f"{account.agent.name} is on the chain, but missing from {_WHERE}")
            if boundary >= first_round and vault in self._agents:
                self._check_agent(self._agents[vault], first_round, boundary, before[vault], account.crossing)

    def conclude(self, books: Books, last_sealable_round: int) -> str:
        if self._battle.settled_rounds and self._battle.settled_round >= books.boundary:
            raise MismatchError(f"{_WHERE} has round {self._battle.settled_round}, which the chain has not settled")
        return f"{self._checked:,} results in {_WHERE} match, and so do its marks and the board's returns."

    def _check_agent(
        self, row: board.Row, first_round: int, boundary: int, opening: Crossing, closing: Crossing
    ) -> None:
        name = row["name"]
        if boundary == first_round:
            expect(f"the opening share price of {name}", closing.share_price, row["opening_price"], _WHERE)
            return
        result, what = board.round_result(boundary - 1, opening, closing), f"{name} in round {boundary - 1}"
        stored = self._results.get((name, result.round))
        if stored is None:
            raise MismatchError(f"{what}: the result is missing from {_WHERE}")
        expect(f"{what}, return", result.return_wad, stored.return_wad, _WHERE)
        expect(f"{what}, share price", closing.share_price, stored.share_price, _WHERE)
        expect(f"{what}, profit", result.pnl_usd, stored.pnl_usd, _WHERE)
        expect(f"{what}, position", result.legs, board.legs_from_json(stored.legs), _WHERE)
        self._pnl_usd[name] += result.pnl_usd
        self._checked += 1
        if result.round == self._battle.settled_round:
            expect(f"the share price of {name} on the board", closing.share_price, row["share_price"], _WHERE)
            expect(f"the profit of {name} on the board", self._pnl_usd[name], row["pnl_usd"], _WHERE)
            expect(f"the rounds of {name} on the board", boundary - first_round, row["rounds"], _WHERE)

    def _load(self, boundary: int) -> None:
        self._loaded = range(boundary, boundary + _ROUNDS_A_PAGE)
        first, last, battle_id = boundary - 1, self._loaded[-1], self._battle.id
        with self._store.read() as db:
            marks = select(rounds.c.round, rounds.c.prices).filter_by(battle_id=battle_id)
            self._marks = {
                row.round: row.prices for row in db.execute(marks.where(rounds.c.round.between(first, last)))
            }
            rows = select(results).filter_by(battle_id=battle_id).where(results.c.round.between(first, last))
            self._results = {(row.agent, row.round): row for row in db.execute(rows)}
