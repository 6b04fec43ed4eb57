"""`python -m agent.store.migrations` rewrites the newest migration's `upgrade` so that it arrives at `tables.py`."""

import subprocess
import sys
from typing import Any, Literal

from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from agent.store.migrations import FOLDER, REVISIONS, migrate
from agent.store.tables import metadata
from agent.store.types import Amount

SIGNATURE = "def upgrade() -> None:\n"


def _render(kind: str, item: Any, _context: object) -> str | Literal[False]:
    """A migration imports nothing of ours, which could change after it."""
    return "sa.Text()" if kind == "type" and isinstance(item, Amount) else False


def main() -> None:
    with create_engine("sqlite://").begin() as db:
        if len(REVISIONS) > 1:
            migrate(db, REVISIONS[-2])
        operations = produce_migrations(MigrationContext.configure(db), metadata).upgrade_ops
    assert operations is not None
    code = render_python_code(operations, render_as_batch=len(REVISIONS) > 1, render_item=_render)
    body = "".join(line for line in code.splitlines(keepends=True) if "# ###" not in line)
    (newest,) = FOLDER.glob(f"versions/{REVISIONS[-1]}_*.py")
    newest.write_text(newest.read_text().partition(SIGNATURE)[0] + SIGNATURE + body)
    subprocess.run([sys.executable, "-m", "ruff", "format", newest], check=True)


if __name__ == "__main__":
    main()
