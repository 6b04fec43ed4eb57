"""A real Postgres on loopback, started on first use and stopped when the process ends.

Call `fresh_url()` for an empty database, or import the `postgres_url` or `store_url` fixture into a conftest.
"""

import atexit
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

PASSWORD = "loopback-password"
_numbers = itertools.count()


def missing(what):
    """Skip on a developer's machine; in CI, where a skip would go unnoticed, fail."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


def free_port():
    """Left in TIME_WAIT: for a minute the system gives it to nobody else, yet a server that asks for it can listen."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


@contextmanager
def running(command, folder, is_ready, stop=signal.SIGKILL, **options):
    """Run a server, which logs into `folder`, from the moment that `is_ready()` until the block ends."""
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        deadline = time.monotonic() + 90
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield
    finally:
        process.send_signal(stop)
        process.wait()


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def fresh_url():
    """The URL of a new, empty database, on a server that has Supabase's three roles."""
    server, name = _server(), f"mettle_{next(_numbers)}"
    execute(f"{server}/postgres", f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@contextmanager
def server():
    """Yield the URL, less a database's name, of a server of its own with no extra roles."""
    initdb = _program("initdb")
    port = free_port()
    url = f"postgresql://postgres:{PASSWORD}@127.0.0.1:{port}"
    with _folder() as (folder, account):
        (folder / "password").write_text(PASSWORD)
        setup = "-D data -U postgres --pwfile=password -A password -E UTF8 --no-locale --no-sync"
        subprocess.run([initdb, *setup.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL, **account)
        options = f"-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off -c autovacuum=off"
        command = [initdb.with_name("postgres"), *options.split()]
        with running(command, folder, lambda: _answers(f"{url}/postgres"), stop=signal.SIGQUIT, **account):
            yield url


@contextmanager
def pooled(url):
    """Yield a URL of the same database behind PgBouncer in transaction mode, as Supabase's port 6543 is."""
    program, direct = _program("pgbouncer"), make_url(url)
    port = free_port()
    pooled_url = direct.set(port=port).render_as_string(hide_password=False)
    with _folder() as (folder, account):
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={direct.port} user=postgres password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            # Wiping the connection after each transaction makes any reliance on its state fail every time.
            "pool_mode = transaction\nserver_reset_query_always = 1\n"
        )
        with running([program, "pgbouncer.ini"], folder, lambda: _answers(pooled_url), **account):
            yield pooled_url


@pytest.fixture
def postgres_url():
    return fresh_url()


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    """Runs a test once on each kind of database."""
    return f"sqlite:///{tmp_path}/store/mettle.db" if request.param == "sqlite" else fresh_url()


@cache
def _server():
    stack = ExitStack()
    atexit.register(stack.close)
    url = stack.enter_context(server())
    execute(f"{url}/postgres", "CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE service_role BYPASSRLS")
    return url


def _program(name):
    """Debian keeps these off the path."""
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])]
    return Path(shutil.which(name, path=os.pathsep.join(folders)) or missing(name)).resolve()


@contextmanager
def _folder():
    """A scratch folder and the `Popen` options to run in it. Neither server agrees to run as root."""
    with tempfile.TemporaryDirectory(prefix="mettle-postgres-") as folder:
        account = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        yield Path(folder), account


def _answers(url):
    try:
        execute(url, "SELECT 1")
    except psycopg.OperationalError:
        return False
    return True
