"""A contestant with a vault: what ties it to the store, so that it resumes exactly where it stopped."""

from sqlalchemy import Connection, select, update

from agent.battle import board
from agent.battle.board import Row
from agent.battle.books import Books
from agent.battle.contestant import Contestant, Decision, Table
from agent.brain.build import build_brain, build_model
from agent.decision import SEALABLE, Legs, Status
from agent.ledger import Boundary, Prices
from agent.mirror import Mirror
from agent.review import Learner, RoundResult
from agent.review.snapshots import dump_tactics, load_tactics
from agent.run.roles import Seat
from agent.run.twin import TwinRecord
from agent.run.venue import Venue
from agent.settings.brain import BrainSettings
from agent.store import memories
from agent.store.calls import StoredCalls
from agent.store.orders import StoredOrders
from agent.store.reviews import TOPIC as LEARNER
from agent.store.reviews import StoredArchive
from agent.store.tables import agents, decisions, results, rounds
from agent.units import Mode


class Member:
    def __init__(self, venue: Venue, table: Table, seat: Seat, row: Row, boundary: int, *, retiring: bool) -> None:
        """`row` is its row of `agents`. A `retiring` member decides nothing more, so it needs no model and no key."""
        store, battle_id, mode = venue.store, venue.battle.id, table.market.mode
        self._store, self._key = store, (battle_id, row["name"])
        self.name: str = row["name"]
        self.seat, self.sender, self.failures = seat, venue.sender(seat.key), 0

        settings = seat.settings.model_copy(update={"name": self.name})
        thinking = BrainSettings() if retiring else settings.brain
        model = build_model(thinking, StoredCalls(store, *self._key), reuse=mode is not Mode.LIVE)
        brain = build_brain(thinking, settings.strategy, model)
        self.contestant = Contestant(settings, table, seat.agent.rails, brain, model, StoredArchive(store, *self._key))
        self.mirror = None
        if settings.mirror is not None:
            self.mirror = Mirror(settings.mirror, StoredOrders(store, *self._key), mode, seat.agent.rails.max_leg_bps)
        with store.write() as db:
            self._restore(db)
            self._twin = TwinRecord.load(db, *self._key)
            if not retiring:
                self._describe(db, row, boundary)

    def decision_row(self, round_: int, decision: Decision, now: int) -> Row:
        if decision.proposal is not None and decision.verdict.status is not Status.NO_PRICE:
            self.failures = 0 if decision.verdict.status in SEALABLE else self.failures + 1
        unsealed = {
            "battle_id": self._key[0],
            "decided_at": now,
            "rationale_hash": None,
            "sealed_at": None,
            "tx_hash": None,
        }
        return board.decision_row(self.contestant, round_, decision) | unsealed

    def save(self, db: Connection) -> None:
        contestant = self.contestant
        state = {
            "tactics": dump_tactics(contestant.tactics),
            "round": contestant.newest_round,
            "failures": self.failures,
        }
        memories.remember(db, *self._key, "tactics", state)
        if contestant.learner:
            memories.remember(db, *self._key, LEARNER, contestant.learner.state())

    def follow(self, books: Books) -> None:
        """Catch up with the boundaries that have been recorded."""
        held = books.accounts[self.seat.agent.vault].crossing.legs
        while self.contestant.learner and self._twin and self._twin.boundary < books.boundary:
            self._cross(self.contestant.learner, self._twin, held)
        self.contestant.holds(books.boundary, held)

    def close(self) -> None:
        if self.contestant.learner:
            self.contestant.learner.close()
        if self.mirror:
            self.mirror.close()

    def _restore(self, db: Connection) -> None:
        contestant = self.contestant
        if state := memories.recall(db, *self._key, "tactics"):
            saved = load_tactics(state["tactics"])
            for name in ("position", "decided_round", "left_in_round"):
                setattr(contestant.tactics, name, getattr(saved, name))
            contestant.newest_round, self.failures = state["round"], state["failures"]
        if contestant.learner and (state := memories.recall(db, *self._key, LEARNER)):
            contestant.learner.restore(state)

    def _describe(self, db: Connection, row: Row, boundary: int) -> None:
        settings, brain = self.contestant.settings, self.contestant.brain
        words = {
            "avatar": settings.avatar,
            "strategy": settings.strategy,
            "source": brain.source.value,
            "brain": brain.label,
        }
        db.execute(update(agents).filter_by(battle_id=self._key[0], name=self.name).values(words))
        if self.contestant.learner and self._twin is None:
            first_round = max(row["first_round"], boundary + 1)
            twin = board.new_row(board.twin_name(self.name), "twin", row["slot"], first_round, self.seat.agent.rails)
            self._twin = TwinRecord.open(db, *self._key, twin | words)

    def _cross(self, learner: Learner, twin: TwinRecord, held_now: Legs) -> None:
        (battle_id, name), boundary = self._key, twin.boundary + 1
        with self._store.write() as db:
            mark = db.execute(select(rounds).filter_by(battle_id=battle_id, round=boundary)).one()
            prices: Prices = {asset: int(price) for asset, price in mark.prices.items()}
            own = select(results).filter_by(battle_id=battle_id, agent=name)
            found = {row.round: row for row in db.execute(own.where(results.c.round.between(boundary - 1, boundary)))}
            status = select(decisions.c.status).filter_by(battle_id=battle_id, agent=name, round=boundary)
            if db.scalar(status) == Status.NOT_SEALED:
                learner.missed(boundary)
            live = None
            if ended := found.get(boundary - 1):
                live = RoundResult(*(getattr(ended, field) for field in RoundResult._fields))
                live = live._replace(legs=board.legs_from_json(ended.legs))
            crossing = learner.cross(boundary, prices, Boundary[mark.state.upper()], live)
            self.contestant.holds(
                boundary, board.legs_from_json(found[boundary].legs) if boundary in found else held_now
            )
            twin.advance(db, crossing, prices)
            self.save(db)
