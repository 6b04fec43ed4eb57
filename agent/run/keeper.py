"""Gets each boundary marked, or in the end skipped, and settles what is ready."""

import logging
import time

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

log = logging.getLogger(__name__)

_SKIPS_A_CALL = 300
_LIVE_TURN_SECONDS = 10
"""Catching up on old marks gives way after this long, so that the next decision is not missed."""
_FEED_LAG_SECONDS = 45
"""How long a live price may take before its absence is an incident."""
_RETRY_SECONDS = 30
_SKIP_PATIENCE_SECONDS = 4 * _RETRY_SECONDS
"""After downtime every boundary is past the contract's delay at once, and reporters need time to price them."""


class Keeper:
    """With no `sender` it only has the reporter sign."""

    def __init__(self, venue: Venue, reporter: Reporter, sender: Sender | None, alerts: Alerts) -> None:
        self._venue, self._arena, self._reporter, self._sender, self._alerts = (
            venue,
            venue.arena,
            reporter,
            sender,
            alerts,
        )
        self._vaults: list[str] = []
        self._retry_at: dict[int, float] = {}
        self._passed_over_at: dict[int, float] = {}

    def catch_up(self, first: int) -> None:
        """`first` is the oldest boundary that the battle needs. Older ones are priced if a vault waits on them."""
        status = self._arena.fetch_status(self._vaults)
        if status.vault_count != len(self._vaults):
            self._vaults = [agent.vault for agent in self._arena.fetch_agents()]
            status = self._arena.fetch_status(self._vaults)
        waiting = (boundary for vault, boundary in status.next_boundaries.items() if vault not in status.ready)
        unpriced = self._unpriced(min([first, *waiting]), status)
        marked = [] if status.halted else self._mark(unpriced, status.time)
        if self._sender is not None:
            latest_mark = max([status.latest_mark, *marked])
            self._skip(self._sender, [b for b in unpriced if b < latest_mark and b not in marked], status.time)
            if marked or unpriced or status.ready or status.index_open_boundary:
                settle(self._arena, self._sender, self._vaults)

    def _unpriced(self, first: int, status: Status) -> list[int]:
        pages = self._arena.fetch_pages([], first, status.latest_mark)
        newer = range(max(first, status.latest_mark + 1), self._arena.grid.round_at(status.time) + 1)
        return [page.boundary for page in pages if page.state is Boundary.PENDING] + ([] if status.halted else [*newer])

    def _mark(self, unpriced: list[int], now: int) -> list[int]:
        live, started = self._venue.battle.is_live, time.monotonic()
        self._retry_at = {boundary: self._retry_at.get(boundary, 0) for boundary in unpriced}
        marked = []
        for boundary in unpriced:
            if live and time.monotonic() - started > _LIVE_TURN_SECONDS:
                break
            if now < self._retry_at[boundary]:
                continue
            proof, problem = self._proof(boundary)
            late = not live or now - self._arena.grid.boundary(boundary) > _FEED_LAG_SECONDS
            if proof is None and late:
                self._retry_at[boundary] = now + _RETRY_SECONDS
            if boundary == unpriced[-1] and (proof or late):
                self._alerts.report(Kind.STALE_FEED, "marks", boundary, problem)
            if (
                proof
                and self._sender
                and self._send(self._sender, self._arena.market.call("mark", boundary, proof), "mark", boundary)
            ):
                marked.append(boundary)
        return marked

    def _proof(self, boundary: int) -> tuple[bytes | None, str | None]:
        try:
            proof = self._reporter.proof(boundary)
        except NoPriceError as error:
            return None, f"boundary {boundary} has no price: {error}"
        return proof, None if proof else f"too few reporters have signed boundary {boundary}"

    def _skip(self, sender: Sender, passed_over: list[int], now: int) -> None:
        """Skip from the end of each gap, since a boundary can only be skipped once the next one is resolved."""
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
                log.warning("boundaries %d to %d had no price and are skipped; holdings carry over", run[-1], run[0])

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
