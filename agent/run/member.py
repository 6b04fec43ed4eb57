"""A contestant with a vault: what ties it to the store, so that it resumes exactly where it stopped."""

from pydantic import TypeAdapter
from sqlalchemy import Connection, select, update

from agent.battle import board
from agent.battle.board import Row
from agent.battle.books import Books
from agent.battle.contestant import Contestant, Decision, Table
from agent.brain.build import build_brain, build_model
from agent.decision import SEALABLE, Legs, Status
from agent.ledger import Boundary, Crossing, Prices
from agent.mirror import Mirror
from agent.review import Learner, RoundResult
from agent.review.snapshots import dump_tactics, load_tactics
from agent.run.roles import Seat
from agent.run.venue import Venue
from agent.settings.brain import BrainSettings
from agent.store import memories
from agent.store.calls import StoredCalls
from agent.store.database import insert_new, update_rows
from agent.store.orders import StoredOrders
from agent.store.reviews import TOPIC as LEARNER
from agent.store.reviews import StoredArchive
from agent.store.tables import agents, decisions, results, rounds
from agent.units import Mode

_CROSSING = TypeAdapter(Crossing)


class Member:
    def __init__(self, venue: Venue, table: Table, seat: Seat, row: Row, boundary: int, *, retiring: bool) -> None:
        """`row` is its row of `agents`. A `retiring` member decides nothing more, so it needs no model and no key."""
        store, battle_id, mode = venue.store, venue.battle.id, table.market.mode
        self._venue, self._store, self._key = venue, store, (battle_id, row["name"])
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
        if learner := self.contestant.learner:
            while self._twin_boundary < books.boundary:
                self._cross(learner, self._twin_boundary + 1, held)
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
        twin = memories.recall(db, *self._key, "twin") or {"boundary": 2**31, "crossing": Crossing(), "prices": {}}
        self._twin_boundary: int = twin["boundary"]
        self._twin_crossing, self._twin_prices = _CROSSING.validate_python(twin["crossing"]), twin["prices"]

    def _describe(self, db: Connection, row: Row, boundary: int) -> None:
        settings, brain = self.contestant.settings, self.contestant.brain
        words = {
            "avatar": settings.avatar,
            "strategy": settings.strategy,
            "source": brain.source.value,
            "brain": brain.label,
        }
        db.execute(update(agents).filter_by(battle_id=self._key[0], name=self.name).values(words))
        if self.contestant.learner and memories.recall(db, *self._key, "twin") is None:
            first_round = max(row["first_round"], boundary + 1)
            twin = board.new_row(board.twin_name(self.name), "twin", row["slot"], first_round, self.seat.agent.rails)
            insert_new(db, agents, [{"battle_id": self._key[0], **twin, **words, "twin_of": self.name}])
            self._twin_boundary = first_round - 1
            self._save_twin(db)

    def _cross(self, learner: Learner, boundary: int, held_now: Legs) -> None:
        battle_id, name = self._key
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

            twin = dict(
                db.execute(select(agents).filter_by(battle_id=battle_id, name=board.twin_name(name))).mappings().one()
            )
            if result := board.advance(twin, boundary, self._twin_crossing, crossing, (self._twin_prices, prices), 0):
                insert_new(db, results, [{"battle_id": battle_id, **result}])
            update_rows(db, agents, [twin], board.TOTALS)
            self._twin_boundary, self._twin_crossing, self._twin_prices = boundary, crossing, prices
            self._save_twin(db)
            self.save(db)

    def _save_twin(self, db: Connection) -> None:
        crossing = _CROSSING.dump_python(self._twin_crossing, mode="json")
        memories.remember(
            db, *self._key, "twin", {"boundary": self._twin_boundary, "crossing": crossing, "prices": self._twin_prices}
        )
