"""Incidents: each is logged, stored and sent to the webhook once, however long it lasts and whoever sees it."""

import logging
import os
import time
from contextlib import suppress
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, select, update

from agent.errors import MettleError
from agent.store import battles
from agent.store.database import Store, insert_new
from agent.store.leases import LeaseHeldError, hold
from agent.store.tables import incidents
from agent.text import one_line, read_secret, redact

log = logging.getLogger(__name__)

WEBHOOK_VARIABLE = "METTLE_WEBHOOK_URL"
RETRY_SECONDS = 30
_TIMEOUT_SECONDS = 3


class Kind(StrEnum):
    STALE_FEED = "stale_feed"
    FAILING_MODEL = "failing_model"
    LOW_GAS = "low_gas"
    RAIL_TRIPPED = "rail_tripped"


def webhook_url() -> str | None:
    url = read_secret(WEBHOOK_VARIABLE, "a URL") if os.environ.get(WEBHOOK_VARIABLE) else None
    if url and not url.startswith(("https://", "http://")):
        raise MettleError(f"{WEBHOOK_VARIABLE} must hold a URL that starts with https:// or http://")
    return url


def post(url: str, alert: dict[str, Any]) -> str | None:
    """What went wrong, if anything did. It quotes neither the library nor the server, since both may quote the URL."""
    import httpx

    try:
        response = httpx.post(url, json=alert, timeout=_TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"no answer ({type(error).__name__})"
    return None if response.is_success else f"HTTP {response.status_code}"


class Alerts:
    def __init__(self, store: Store, battle_id: int) -> None:
        self._store, self._battle_id, self._url = store, battle_id, webhook_url()
        self._retry_at = 0.0
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have opened and closed."""
        with self._store.read() as db:
            self._open = self._read_open(db)
        self._undelivered = True

    def report(self, kind: Kind, subject: str, round_: int, problem: str | None) -> None:
        """Open an incident, unless it is open already; or close it, when `problem` is None."""
        if ((kind, subject) in self._open) == (problem is not None):
            return
        with self._store.write() as db:
            battles.get(db, self._battle_id, lock=True)
            self._open = self._read_open(db)
            if problem is None:
                self._close(db, kind, subject)
            elif (kind, subject) not in self._open:
                self._begin(db, kind, subject, round_, one_line(redact(f"{subject}: {problem}")))
            self._open = self._read_open(db)

    def deliver(self) -> None:
        """Send what has not been sent. What the webhook does not take is tried again a little later."""
        if self._url is None or not self._undelivered or time.monotonic() < self._retry_at:
            return
        if self._waiting():
            with suppress(LeaseHeldError), hold(self._store, ["the webhook"]):
                self._send(self._url)
        else:
            self._undelivered = False

    def _read_open(self, db: Connection) -> set[tuple[str, str]]:
        query = select(incidents.c.kind, incidents.c.subject).filter_by(battle_id=self._battle_id, is_open=True)
        return {(kind, subject) for kind, subject in db.execute(query)}

    def _begin(self, db: Connection, kind: Kind, subject: str, round_: int, message: str) -> None:
        # One dead feed stops marks and decisions alike, and is one alert.
        told = kind is Kind.STALE_FEED and any(other == kind for other, _ in self._open)
        key = {"battle_id": self._battle_id, "kind": kind.value, "subject": subject, "opened_round": round_}
        insert_new(db, incidents, [key | {"message": message, "is_open": True, "delivered": told}])
        db.execute(update(incidents).filter_by(**key).values(is_open=True))  # Back within a round, it is the same one.
        log.log(logging.INFO if told else logging.WARNING, "%s", message)
        self._undelivered = True

    def _close(self, db: Connection, kind: Kind, subject: str) -> None:
        # With no webhook it is written off, or one that is set later would be sent the whole past.
        closed = {"is_open": False} | ({} if self._url else {"delivered": True})
        key = {"battle_id": self._battle_id, "kind": kind.value, "subject": subject, "is_open": True}
        db.execute(update(incidents).filter_by(**key).values(closed))
        log.info("%s: %s is over", subject, kind)

    def _waiting(self) -> list[Any]:
        query = select(incidents).filter_by(battle_id=self._battle_id, delivered=False)
        with self._store.read() as db:
            return list(db.execute(query.order_by(incidents.c.opened_round)))

    def _send(self, url: str) -> None:
        for row in self._waiting():
            alert = {"battle": row.battle_id, "kind": row.kind, "subject": row.subject, "round": row.opened_round}
            if problem := post(url, alert | {"text": row.message}):
                log.warning("the webhook did not take an alert: %s; it will be sent again", problem)
                self._retry_at = time.monotonic() + RETRY_SECONDS
                return
            key = {column.name: getattr(row, column.name) for column in incidents.primary_key}
            with self._store.write() as db:
                db.execute(update(incidents).filter_by(**key).values(delivered=True))
