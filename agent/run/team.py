"""This process's agents: they review, decide and seal."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sqlalchemy import select

from agent.battle import board
from agent.battle.board import Row
from agent.battle.books import Books
from agent.battle.contestant import Table, decide_round
from agent.chain.errors import RevertError
from agent.chain.sender import Sender
from agent.decision import SEALABLE, Status, rationale_hash
from agent.errors import MettleError
from agent.ledger import Outcome
from agent.market.base import Market, NoPriceError
from agent.review import Public, Review
from agent.run.alerts import Alerts, Kind
from agent.run.batches import send_in_batches
from agent.run.member import Member
from agent.run.roles import Seat
from agent.run.venue import Venue
from agent.store import battles
from agent.store.database import insert_new, update_rows
from agent.store.messages import recent_taunts
from agent.store.tables import decisions, rounds

log = logging.getLogger(__name__)

FAILURES_BEFORE_ALERT = 3
_KEYS_AT_ONCE = 16

Sealing = tuple[Member, Row]


class Team:
    def __init__(
        self, venue: Venue, market: Market, seats: Sequence[Seat], books: Books, alerts: Alerts, *, retiring: bool
    ) -> None:
        self._venue, self._store, self._market, self._alerts = venue, venue.store, market, alerts
        with venue.store.read() as db:
            rows = {row["vault"]: row for row in battles.agent_rows(db, venue.battle.id)}
        if unseen := [seat.agent.name for seat in seats if seat.agent.vault not in rows]:
            raise MettleError(f"the launch of {unseen[0]} is not confirmed yet; try again in a moment")
        table = Table(market, venue.battle.fee_bps, venue.battle.capital_usd)
        self.members = [
            Member(venue, table, seat, rows[seat.agent.vault], books.boundary, retiring=retiring) for seat in seats
        ]
        self.sealed_round = 0
        self._followed, self._retiring = 0, retiring

    def follow(self, books: Books, current_round: int) -> None:
        """Tell each agent what became of its decisions."""
        if books.boundary == self._followed or books.boundary < self._venue.battle.first_round:
            return
        for member in self.members:
            member.follow(books)
            crossing = books.accounts[member.seat.agent.vault].crossing
            if crossing.outcome is Outcome.RAILED or crossing.legs:
                tripped = "the daily-loss rail has forced it into cash" if not crossing.legs else None
                self._alerts.report(Kind.RAIL_TRIPPED, member.name, books.boundary, tripped)
            if member.mirror and books.boundary == current_round:
                with self._store.read() as db:
                    prices = db.scalar(
                        select(rounds.c.prices).filter_by(battle_id=self._venue.battle.id, round=current_round)
                    )
                member.mirror.follow(current_round, crossing.legs, {asset: int(prices[asset]) for asset in prices})
        self._followed = books.boundary

    def review(self, round_: int, now: int) -> list[tuple[str, Review]]:
        learners = [(member.name, member.contestant.learner) for member in self.members if member.contestant.learner]
        return [(name, review) for name, learner in learners for review in learner.poll(round_, now, self._public)]

    def has_prices(self, round_: int) -> bool:
        """False when a decision is wanted, and would have no price to go on."""
        try:
            if round_ != self.sealed_round and any(member.contestant.is_due(round_) for member in self.members):
                self._market.snapshot(round_)
        except NoPriceError as error:
            log.info("round %d waits for prices: %s", round_, error)
            return False
        return True

    def play(self, round_: int, now: int, think_seconds: float, seal_by: float | None) -> None:
        """Decide a round, unless the store has that already, and seal it. Words are saved before they are sealed."""
        if round_ == self.sealed_round or not self.members:
            return
        with self._store.read() as db:
            found = db.execute(select(decisions).filter_by(battle_id=self._venue.battle.id, round=round_)).mappings()
            rows = {row["agent"]: dict(row) for row in found}
        if not self._retiring and (thinking := [member for member in self.members if member.name not in rows]):
            rows |= self._decide(thinking, round_, now, think_seconds)
        by_sender: dict[Sender, list[Sealing]] = defaultdict(list)
        for member in self.members:
            if row := rows.get(member.name):
                self._watch(member, row)
                if row["status"] in SEALABLE:
                    by_sender[member.sender].append((member, row))
        self._seal_all(by_sender, round_, seal_by)
        self.sealed_round = round_

    def close(self) -> None:
        for member in self.members:
            member.close()

    def _decide(self, members: list[Member], round_: int, now: int, think_seconds: float) -> dict[str, Row]:
        made = decide_round([member.contestant for member in members], self._market, round_, now, think_seconds)
        rows = {member.name: member.decision_row(round_, one, now) for member, one in zip(members, made, strict=True)}
        with self._store.write() as db:
            insert_new(db, decisions, list(rows.values()))
            for member in members:
                member.save(db)
        return rows

    def _watch(self, member: Member, row: Row) -> None:
        status, round_ = row["status"], row["round"]
        if status == Status.HELD:
            return
        # Processes that share a store have feeds of their own.
        subject = "decisions" if self._venue.battle.is_local else f"decisions of {self.members[0].name}"
        self._alerts.report(Kind.STALE_FEED, subject, round_, row["rationale"] if status == Status.NO_PRICE else None)
        if status in SEALABLE:
            self._alerts.report(Kind.FAILING_MODEL, member.name, round_, None)
        elif status != Status.NO_PRICE:
            log.info("%s: no decision in round %d (%s): %s", member.name, round_, status, row["rationale"])
            if member.failures >= FAILURES_BEFORE_ALERT or status == Status.BUDGET_SPENT:
                self._alerts.report(Kind.FAILING_MODEL, member.name, round_, f"{status}: {row['rationale']}")

    def _seal_all(self, by_sender: dict[Sender, list[Sealing]], round_: int, seal_by: float | None) -> None:
        """All keys at once, so that none waits for another's confirmations or fails with it."""

        def seal(sender: Sender) -> None:
            send = partial(self._seal, sender, round_, seal_by)
            send_in_batches(by_sender[sender], send, partial(_not_sealed, round_))

        if len(by_sender) == 1:
            seal(*by_sender)
        elif by_sender:
            with ThreadPoolExecutor(_KEYS_AT_ONCE, "seal") as pool:
                attempts = [pool.submit(seal, sender) for sender in by_sender]
            for attempt in attempts:
                attempt.result()

    def _seal(self, sender: Sender, round_: int, seal_by: float | None, batch: Sequence[Sealing]) -> None:
        arena = self._venue.arena
        calls = []
        for member, row in batch:
            words = rationale_hash(row["rationale"], row["model"], row["prompt_hash"], row["param_version"])
            calls.append(arena.seal(member.seat.agent.vault, round_, board.legs_from_json(row["legs"]), words))
        call = calls[0] if len(calls) == 1 else arena.runner.call("multicall", [each.data for each in calls])
        receipt = call.send(sender, f"seal:{round_}:{batch[0][0].seat.agent.place}+{len(batch)}", round_, seal_by)
        with self._store.write() as db:
            update_rows(db, decisions, [row | {"tx_hash": receipt.tx_hash} for _, row in batch], ["tx_hash"])

    def _public(self) -> Public:
        with self._store.read() as db:
            battle_id = self._venue.battle.id
            return board.public_view(
                battles.agent_rows(db, battle_id), recent_taunts(db, battle_id, board.TAUNTS_SHOWN)
            )


def _not_sealed(round_: int, sealing: Sealing, error: Exception) -> None:
    name = sealing[0].name
    if isinstance(error, RevertError) and error.name == "AlreadySealed":
        log.warning("%s: round %d is sealed already; does another runner have its key?", name, round_)
    else:
        log.error("%s: the decision for round %d was not sealed, so it holds cash: %s", name, round_, error)
