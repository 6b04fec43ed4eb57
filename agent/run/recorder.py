"""Writes the chain's settled rounds to the store, one transaction for each boundary.

Any process on the store may do it. Each checks, as it writes, that no other has moved on meanwhile.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select, update

from agent.battle import board
from agent.battle.baselines import Baselines
from agent.battle.board import Row
from agent.battle.books import Books, MismatchError
from agent.contracts.records import Page, Status
from agent.ledger import Boundary, Crossing
from agent.review.announcer import NAME as ANNOUNCER
from agent.review.announcer import Announcer
from agent.run import derived
from agent.run.allocator import LISTED
from agent.run.venue import Venue
from agent.settings.battle import BattleSettings
from agent.store import battles, memories, messages, tables
from agent.store.database import insert_new, upsert

log = logging.getLogger(__name__)

_MEMORY = ("index", "record")


@dataclass(slots=True)
class Record:
    """All that the next boundary's rows depend on."""

    books: Books
    baselines: Baselines
    baseline_crossings: dict[str, Crossing] = field(default_factory=dict)
    prices: dict[str, int] = field(default_factory=dict)
    """At the last boundary."""
    inference_usd: dict[str, int] = field(default_factory=dict)
    """What each agent's model had cost by then."""


_RECORD = TypeAdapter(Record)


class Recorder:
    def __init__(self, venue: Venue, settings: BattleSettings, announcer: Announcer | None = None) -> None:
        self._venue, self._store, self._settings = venue, venue.store, settings
        self._announcer = announcer or Announcer(None)
        self._enrolled = -1
        self._reload()

    @property
    def books(self) -> Books:
        return self._record.books

    def look(self) -> tuple[Status, tuple[int, str]]:
        """The arena at the confirmed block, and that block. Puts newly launched agents on the board."""
        node = self._venue.arena.node
        block = node.confirmed()
        status = self.books.fetch_status(self._venue.arena, block.number if node.can_reorganise else None)
        if self._enrolled != len(self.books.accounts):
            with self._store.write() as db:
                insert_new(db, tables.agents, derived.agent_rows(self._venue.battle, self.books))
            self._enrolled = len(self.books.accounts)
        return status, (block.number, block.hash)

    def catch_up(self, interrupted: Callable[[], bool] = lambda: False) -> Status:
        """Record each boundary that is priced, settled and confirmed."""
        try:
            self._undo_reorganised()
            while True:
                status, block = self.look()
                try:
                    if self._follow(status, block, interrupted):
                        return status
                except MismatchError:
                    # Pages are read after the status, so a reorganisation in between looks like a mismatch.
                    if not self._was_replaced(*block):
                        raise
                    self._undo_reorganised()
                self._reload()
        except BaseException:
            self._stale = True  # The books may have crossed a boundary that was not saved.
            raise

    def forget(self) -> None:
        """Drop all that is derived from the chain, for `catch_up` to write again. Words and twins stay."""
        battle = self._venue.battle
        with self._store.write() as db:
            battles.get(db, battle.id, lock=True)
            rows = [row for row in battles.agent_rows(db, battle.id) if row["kind"] != "twin"]
            mine = tables.results.c.agent.in_([row["name"] for row in rows])
            db.execute(delete(tables.results).filter_by(battle_id=battle.id).where(mine))
            for table in (tables.rounds, tables.index_rounds):
                db.execute(delete(table).filter_by(battle_id=battle.id))
            upsert(db, tables.agents, [row | board.blank_totals(row["first_round"]) for row in rows])
            db.execute(delete(tables.agents).filter_by(battle_id=battle.id, source=derived.OUTSIDE))
            memories.remember(db, battle.id, *_MEMORY, None)
            battles.change(db, battle.id, settled_round=battle.first_round - 1)
        self._reload()

    def _reload(self) -> None:
        battle, settings = self._venue.refresh(), self._settings
        with self._store.read() as db:
            saved, self._saved = memories.recall(db, battle.id, *_MEMORY), self._newest_saved(db)
        if saved:
            self._record = _RECORD.validate_python(saved)
        else:
            terms = battle.grid, battle.fee_bps, battle.capital_usd, tuple(battle.assets)
            self._record = Record(
                Books(self._venue.arena.gates), Baselines.start(*terms, settings.market, settings.seed)
            )
        self._enrolled, self._stale = -1, False

    def _newest_saved(self, db: Connection) -> tuple[int, int, str] | None:
        """The boundary, and the block at which it was read."""
        row = tables.rounds.c
        query = select(row.round, row.block_number, row.block_hash).filter_by(battle_id=self._venue.battle.id)
        found = db.execute(query.order_by(row.round.desc()).limit(1)).first()
        return found and (found.round, found.block_number, found.block_hash)

    def _undo_reorganised(self) -> None:
        if self._stale:
            self._reload()
        if self._saved is None:
            return
        boundary, number, block_hash = self._saved
        if self._was_replaced(number, block_hash):
            log.warning(
                "a reorganisation replaced block %d, where boundary %d was read; rebuilding the record",
                number,
                boundary,
            )
            self.forget()

    def _was_replaced(self, number: int, block_hash: str) -> bool:
        node = self._venue.arena.node
        return node.can_reorganise and node.block(number).hash != block_hash

    def _follow(self, status: Status, block: tuple[int, str], interrupted: Callable[[], bool]) -> bool:
        """False when another process has recorded meanwhile."""
        battle, arena = self._venue.battle, self._venue.arena
        current = battle.grid.round_at(status.time)
        last = min(status.settled_through(current), current if battle.last_round is None else battle.last_round + 1)
        for page in self.books.follow(arena, status, last):
            if interrupted() or (page.boundary >= battle.first_round and not _is_final(page, status)):
                break
            if page.boundary < battle.first_round:
                self.books.cross(page)
            elif not self._save(page, block, self._announcer if page.boundary == current else Announcer(None)):
                return False
        return True

    def _save(self, page: Page, block: tuple[int, str], announcer: Announcer) -> bool:
        battle, record = self._venue.battle, self._record
        with self._store.read() as db:
            if self._newest_saved(db) != self._saved:
                return False
            known = derived.Known.read(db, battle, page.boundary)
            listed = memories.recall(db, battle.id, *LISTED)
        before = {row["name"]: board.return_bps(row) for row in known.agents}
        results = self._cross(page, known)
        facts = derived.round_facts(page, known, before, results)
        comment = announcer.comment(facts, battle.grid.boundary(page.boundary)) if results else None

        with self._store.write() as db:
            battles.get(db, battle.id, lock=True)
            if self._newest_saved(db) != self._saved:
                return False
            derived.save_rows(db, battle, page, known, results, self.books)
            insert_new(db, tables.rounds, [derived.round_row(battle, page, block)])
            insert_new(db, tables.index_rounds, [derived.index_row(battle, page, known, self.books, listed)])
            pending = {"pending_deposit_usd": page.index_deposits.requested}
            pending["pending_redeem_shares"] = page.index_redemptions.requested
            db.execute(
                update(tables.index_rounds).filter_by(battle_id=battle.id, round=page.boundary - 1).values(pending)
            )
            if comment:
                at = battle.grid.boundary(page.boundary)
                messages.post(db, battle.id, ANNOUNCER, facts.round, "commentary", comment.source, comment.text, at)
            memories.remember(db, battle.id, *_MEMORY, _RECORD.dump_python(record, mode="json"))
            battles.change(db, battle.id, settled_round=page.boundary - 1)
        self._saved = (page.boundary, *block)
        self._venue.battle = battle._replace(settled_round=page.boundary - 1)
        return True

    def _cross(self, page: Page, known: derived.Known) -> list[Row]:
        """Take the books, the baselines and the rows of `known.agents` over the boundary. Returns the results."""
        record, accounts = self._record, self.books.accounts
        openings = {vault: account.crossing for vault, account in accounts.items()} | record.baseline_crossings
        self.books.cross(page)
        prices = dict(record.baselines.with_basket(page.prices))
        record.baseline_crossings = record.baselines.cross(page.boundary, prices, page.state)
        closings = {vault: account.crossing for vault, account in accounts.items()} | record.baseline_crossings

        results = []
        for row in known.agents:
            key, name = row["vault"] or row["name"], row["name"]
            if key not in closings:
                continue  # Launched after the block that this process is reading.
            spent = record.inference_usd[name] = record.inference_usd.get(name, 0) + known.inference_usd.get(name, 0)
            drag = spent / self._venue.battle.capital_usd
            opening = openings.get(key, Crossing())
            if result := board.advance(row, page.boundary, opening, closings[key], (record.prices, prices), drag):
                results.append(result)
        record.prices = prices
        return results


def _is_final(page: Page, status: Status) -> bool:
    """Resolved by the confirmed block. A vault in cash can settle before that, but the baselines need prices."""
    return page.state is not Boundary.PENDING and page.priced_by <= status.latest_mark
