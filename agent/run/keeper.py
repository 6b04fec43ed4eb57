"""Gets each boundary marked, or in the end skipped, and settles what is ready."""

import logging
import time
from typing import NamedTuple

from agent.chain.errors import RevertError
from agent.chain.sender import Sender
from agent.contracts.contract import Call
from agent.contracts.records import Status
from agent.ledger import Boundary
from agent.ledger.timing import skip_delay
from agent.market.base import NoPriceError
from agent.run.alerts import Alerts, Kind
from agent.run.reporter import Reporter
from agent.run.settlement import settle
from agent.run.venue import Venue
from agent.store import memories

log = logging.getLogger(__name__)

_PAST = ("index", "past resolved")
_SKIPS_A_CALL = 300
_LIVE_TURN_SECONDS = 10
"""Catching up on old marks gives way after this long, so that the next decision is not missed."""
_FEED_LAG_SECONDS = 45
"""How long a live price may take before its absence is an incident."""
_RETRY_SECONDS = 30
_SKIP_PATIENCE_SECONDS = 4 * _RETRY_SECONDS
"""After downtime every boundary is past the contract's delay at once, and reporters need time to price them."""


class _Problem(NamedTuple):
    since: int
    cause: str


class Keeper:
    """With no `sender` it only has the reporter sign."""

    def __init__(self, venue: Venue, reporter: Reporter, sender: Sender | None, alerts: Alerts) -> None:
        self._venue, self._arena = venue, venue.arena
        self._reporter, self._sender, self._alerts = reporter, sender, alerts
        self._vaults: list[str] = []
        self._retry_at: dict[int, float] = {}
        self._problems: dict[int, _Problem] = {}
        self._lag_seconds = _FEED_LAG_SECONDS if venue.battle.is_live else 0
        self._passed_over_at: dict[int, float] = {}
        with venue.store.read() as db:
            self._past_is_resolved = venue.battle.is_local or bool(memories.recall(db, venue.battle.id, *_PAST))
        self._old_gaps: list[int] | None = None

    def catch_up(self, first: int) -> None:
        """`first` is the oldest boundary that the battle needs. Older ones are priced if a vault waits on them."""
        status = self._arena.fetch_status(self._vaults)
        if status.vault_count != len(self._vaults):
            self._vaults = [agent.vault for agent in self._arena.fetch_agents()]
            status = self._arena.fetch_status(self._vaults)
        # Or the market would take a boundary that the chain has just passed for one to come, and have no price.
        self._venue.keep_up_with(status.time)
        waiting = (boundary for vault, boundary in status.next_boundaries.items() if vault not in status.ready)
        first = min([first, *waiting])
        unpriced = self._unpriced(first, status)
        marked = [] if status.halted else self._mark(unpriced, status.time)
        latest_mark = max([status.latest_mark, *marked])
        self._watch(latest_mark, status.time)
        if self._sender is None:
            return
        passed_over = [boundary for boundary in unpriced if boundary < latest_mark and boundary not in marked]
        unplayed = self._unplayed(min([first, latest_mark, *status.next_boundaries.values()]))
        if self._skip(self._sender, [*unplayed, *passed_over], status.time):
            self._old_gaps = None
        if marked or unpriced or status.ready or status.index_open_boundary:
            settle(self._arena, self._sender, self._vaults)

    def _pending(self, first: int, last: int) -> list[int]:
        return [page.boundary for page in self._arena.fetch_pages([], first, last) if page.state is Boundary.PENDING]

    def _unpriced(self, first: int, status: Status) -> list[int]:
        newer = range(max(first, status.latest_mark + 1), self._arena.grid.round_at(status.time) + 1)
        return self._pending(first, status.latest_mark) + ([] if status.halted else [*newer])

    def _unplayed(self, needed: int) -> list[int]:
        """The boundaries that passed with no battle on. They are skipped, since other stores' records wait for them."""
        battle = self._venue.battle
        if self._past_is_resolved or needed < battle.first_round:
            return []
        if self._old_gaps is None:
            self._old_gaps = self._pending(1, battle.first_round - 1)
        if not self._old_gaps:
            with self._venue.store.write() as db:
                memories.remember(db, battle.id, *_PAST, True)
            self._past_is_resolved = True
        return self._old_gaps

    def _mark(self, unpriced: list[int], now: int) -> list[int]:
        live, started = self._venue.battle.is_live, time.monotonic()
        self._retry_at = {boundary: self._retry_at.get(boundary, 0) for boundary in unpriced}
        self._problems = {boundary: self._problems[boundary] for boundary in unpriced if boundary in self._problems}
        marked = []
        # Oldest first, as a later mark lets anyone skip an old boundary; but what has failed must not starve the rest.
        for boundary in sorted(unpriced, key=self._retry_at.__getitem__) if live else unpriced:
            if live and time.monotonic() - started > _LIVE_TURN_SECONDS:
                break
            proof = self._proof(boundary, now) if now >= self._retry_at[boundary] else None
            call = self._arena.market.call
            if proof and self._sender and self._send(self._sender, call("mark", boundary, proof), "mark", boundary):
                marked.append(boundary)
        return marked

    def _proof(self, boundary: int, now: int) -> bytes | None:
        since = self._problems.pop(boundary, _Problem(now, "")).since
        try:
            proof = self._reporter.proof(boundary)
        except NoPriceError as error:
            self._problems[boundary] = _Problem(since, f"boundary {boundary} has no price: {error}")
            if now - self._arena.grid.boundary(boundary) >= self._lag_seconds:
                self._retry_at[boundary] = now + _RETRY_SECONDS
            return None
        if proof is None:
            self._problems[boundary] = _Problem(since, f"too few reporters have signed boundary {boundary}")
        return proof

    def _watch(self, latest_mark: int, now: int) -> None:
        """It is over by what the chain has, so that all keepers and reporters agree on that."""
        overdue = self._arena.grid.round_at(now - self._lag_seconds)
        if latest_mark >= overdue:
            self._alerts.report(Kind.STALE_FEED, "marks", overdue, None)
            return
        for boundary, problem in sorted(self._problems.items()):
            if boundary > latest_mark and now - problem.since >= self._lag_seconds:
                self._alerts.report(Kind.STALE_FEED, "marks", boundary, problem.cause)

    def _skip(self, sender: Sender, passed_over: list[int], now: int) -> bool:
        """From the end of each gap, since the next boundary must be resolved first. Returns whether it tried any."""
        grid = self._arena.grid
        patience = _SKIP_PATIENCE_SECONDS if self._venue.battle.is_live else 0
        self._passed_over_at = {boundary: self._passed_over_at.get(boundary, now) for boundary in passed_over}
        runs: list[list[int]] = []
        blocked = None
        for boundary in reversed(passed_over):
            allowed_at = max(
                grid.boundary(boundary) + skip_delay(grid.round_seconds), self._passed_over_at[boundary] + patience
            )
            if now < allowed_at or blocked == boundary + 1:
                blocked = boundary
            elif runs and runs[-1][-1] == boundary + 1 and len(runs[-1]) < _SKIPS_A_CALL:
                runs[-1].append(boundary)
            else:
                runs.append([boundary])
        for run in runs:
            if self._send(sender, self._arena.market.call("skip", run[-1], run[0]), "skip", run[0]):
                which = f"boundaries {run[-1]} to {run[0]}" if len(run) > 1 else f"boundary {run[0]}"
                log.warning("skipped %s for want of a mark; holdings carry over", which)
        return bool(runs)

    @staticmethod
    def _send(sender: Sender, call: Call, action: str, boundary: int) -> bool:
        try:
            call.send(sender, f"{action}:{boundary}", boundary)
        except RevertError as error:
            # Anyone may mark or skip, so another keeper may have been quicker.
            level = logging.INFO if error.name == "AlreadyResolved" else logging.ERROR
            log.log(level, "could not %s boundary %d: %s", action, boundary, error)
            return False
        return True
