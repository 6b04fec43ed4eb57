"""Supabase's own local API, `@supabase/lite`, over a real Postgres."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx

from support.postgres import free_port, missing, running
from support.waiting import PATIENCE_SECONDS

PUBLISHABLE_KEY = "sb_publishable_loopback"
SECRET_KEY = "sb_secret_loopback"

_LITE = Path(__file__).resolve().parents[3] / "node_modules/.bin/lite"
_CONFIG = """
[api]
port = {port}
max_rows = {max_rows}

[db]
driver = "postgres"
url = "{database_url}"

[auth]
enabled = true
jwt_secret = "signs-nothing-outside-of-these-tests"
publishable_key = "{publishable_key}"
secret_key = "{secret_key}"
"""


@contextmanager
def serve(database_url, max_rows=1_000):
    """Yield a SUPABASE_URL for the database. Open a `Store` on it first: the API reads the schema when it starts."""
    if not (_LITE.exists() and shutil.which("node")):
        missing("@supabase/lite")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory(prefix="mettle-supabase-") as name:
        project = Path(name)
        (project / "supabase").mkdir()
        (project / "supabase/config.toml").write_text(
            _CONFIG.format(
                port=port,
                max_rows=max_rows,
                database_url=database_url,
                publishable_key=PUBLISHABLE_KEY,
                secret_key=SECRET_KEY,
            )
        )
        command = [_LITE, "--no-telemetry", "start", "--host", "127.0.0.1", "--no-admin"]
        environment = {**os.environ, "LITE_TELEMETRY": "0", "DO_NOT_TRACK": "1"}
        with (
            running(command, project, lambda: _answers(url), env=environment),
            patch("agent.store.supabase.TIMEOUT_SECONDS", PATIENCE_SECONDS),
        ):
            yield url


def _answers(url):
    try:
        httpx.get(f"{url}/rest/v1/battles")
    except httpx.TransportError:
        return False
    return True
