"""Incidents: each is logged, stored and sent to the webhook once, however long it lasts."""

import logging
import os
from enum import StrEnum

from sqlalchemy import select, update

from agent.errors import MettleError
from agent.store.database import Store, insert_new
from agent.store.tables import incidents
from agent.text import one_line, read_secret, redact

log = logging.getLogger(__name__)

WEBHOOK_VARIABLE = "METTLE_WEBHOOK_URL"
_TIMEOUT_SECONDS = 3


class Kind(StrEnum):
    STALE_FEED = "stale_feed"
    FAILING_MODEL = "failing_model"
    LOW_GAS = "low_gas"
    RAIL_TRIPPED = "rail_tripped"


class Alerts:
    def __init__(self, store: Store, battle_id: int) -> None:
        self._store, self._battle_id = store, battle_id
        self._url = read_secret(WEBHOOK_VARIABLE, "a URL") if os.environ.get(WEBHOOK_VARIABLE) else None
        if self._url and not self._url.startswith(("https://", "http://")):
            raise MettleError(f"{WEBHOOK_VARIABLE} must hold a URL that starts with https:// or http://")
        with store.read() as db:
            rows = db.execute(
                select(incidents.c.kind, incidents.c.subject).filter_by(battle_id=battle_id, is_open=True)
            )
            self._open = {(kind, subject) for kind, subject in rows}
        self._undelivered = self._url is not None

    def report(self, kind: Kind, subject: str, round_: int, problem: str | None) -> None:
        """Open an incident, unless it is open already; or close it, when `problem` is None."""
        if ((kind, subject) in self._open) == (problem is not None):
            return
        key = {"battle_id": self._battle_id, "kind": kind.value, "subject": subject}
        with self._store.write() as db:
            if problem is None:
                db.execute(update(incidents).filter_by(**key, is_open=True).values(is_open=False))
                log.info("%s: %s is over", subject, kind)
            else:
                message = one_line(redact(f"{subject}: {problem}"))
                row = {"opened_round": round_, "message": message, "is_open": True, "delivered": self._url is None}
                insert_new(db, incidents, [key | row])
                log.warning("%s", message)
                self._undelivered = self._url is not None
        self._open ^= {(kind, subject)}

    def deliver(self) -> None:
        """Send what has not been sent. What the webhook does not take is tried again at the next call."""
        if not self._undelivered or self._url is None:
            return
        import httpx

        with self._store.read() as db:
            waiting = db.execute(select(incidents).filter_by(battle_id=self._battle_id, delivered=False)).all()
        for row in waiting:
            body = {"battle": row.battle_id, "kind": row.kind, "subject": row.subject, "round": row.opened_round}
            try:
                httpx.post(self._url, json=body | {"text": row.message}, timeout=_TIMEOUT_SECONDS).raise_for_status()
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
                log.warning("the webhook did not take an alert (%s); it will be sent again", cause)
                return
            key = {column.name: getattr(row, column.name) for column in incidents.primary_key}
            with self._store.write() as db:
                db.execute(update(incidents).filter_by(**key).values(delivered=True))
        self._undelivered = False
