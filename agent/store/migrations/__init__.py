"""Brings a store's schema up to date. Alembic is slow to import, so it is loaded only when there is work to do."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from agent.store.engines import StoreError
from agent.store.migrations.access import restrict_access
from agent.text import one_line

FOLDER = Path(__file__).parent
REVISIONS = sorted(path.name.partition("_")[0] for path in FOLDER.glob("versions/[0-9]*.py"))
"""Oldest first. A migration's file name starts with its revision."""

_ADVISORY_LOCK = int.from_bytes(b"mettle")
_alembic_lock = threading.Lock()  # Alembic keeps the migration in progress in a global


def is_current(db: Connection) -> bool:
    """Whether the schema needs no migration. A schema that this version does not know is refused."""
    if not inspect(db).has_table("alembic_version"):
        return False
    revision: str | None = db.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise StoreError(
            f"the store has schema {one_line(revision)}, from a newer Mettle or another program; "
            "upgrade Mettle, or use another database"
        )
    return revision == REVISIONS[-1]


def upgrade(db: Connection) -> None:
    """Migrate inside the caller's write transaction, so that a crash leaves the old schema whole."""
    on_postgres = db.dialect.name == "postgresql"
    if on_postgres:
        db.execute(text(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"))
    if is_current(db):  # another process got there first
        return
    migrate(db, REVISIONS[-1])
    if on_postgres:
        restrict_access(db)


def migrate(db: Connection, revision: str) -> None:
    with _alembic_lock:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
        command.upgrade(config, revision)
