import subprocess
import sys
from contextlib import closing

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text
from support import postgres

from agent.store import migrations
from agent.store.database import Store, StoreError
from agent.store.tables import PUBLIC, metadata

OPEN_WHEN_TOLD = """
import sys
from agent.store.database import Store
print(flush=True)
sys.stdin.read()
Store(sys.argv[1]).close()
print('alembic' in sys.modules)
"""


def open_together(url, processes):
    """Whether each process imported Alembic."""
    command = [sys.executable, "-c", OPEN_WHEN_TOLD, url]
    started = [subprocess.Popen(command, stdin=-1, stdout=-1, text=True) for _ in range(processes)]
    for process in started:
        process.stdout.readline()
    for process in started:
        process.stdin.close()
    assert [process.wait() for process in started] == [0] * processes
    return [process.stdout.read().strip() == "True" for process in started]


def test_the_migrations_arrive_at_the_tables(store):
    with store.read() as db:
        differences = compare_metadata(MigrationContext.configure(db), metadata)
        keys = {name: inspect(db).get_pk_constraint(name)["constrained_columns"] for name in metadata.tables}
    assert differences == [], "run python -m agent.store.migrations"
    assert keys == {name: table.primary_key.columns.keys() for name, table in metadata.tables.items()}


def test_file_names_give_the_revisions_in_order():
    newest_first = [script.revision for script in ScriptDirectory(str(migrations.FOLDER)).walk_revisions()]
    assert newest_first[::-1] == migrations.REVISIONS


def test_of_processes_that_start_at_once_one_migrates_and_the_rest_never_load_alembic(store_url):
    assert sorted(open_together(store_url, 3)) == [False, False, True]


def test_an_interrupted_migration_leaves_nothing_behind(store_url, monkeypatch):
    migrate = migrations.migrate

    def interrupted(db, revision):
        migrate(db, revision)
        assert inspect(db).has_table("battles")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(migrations, "migrate", interrupted)
        Store(store_url)
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "upgrade", lambda db: None)
        with closing(Store(store_url)) as store, store.read() as db:
            assert inspect(db).get_table_names() == []


def test_a_store_from_a_newer_mettle_is_refused(store, store_url):
    with store.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="schema 9999, from a newer Mettle"):
        Store(store_url)


def test_plain_postgres_needs_none_of_supabases_roles():
    with postgres.server() as server, closing(Store(f"{server}/postgres")) as store, store.read() as db:
        assert db.scalar(text("SELECT count(*) FROM pg_roles WHERE rolname = 'anon'")) == 0
        assert migrations.is_current(db)


@pytest.mark.parametrize("older_project", [False, True])
def test_the_api_roles_are_granted_reading_of_the_public_tables_only(postgres_url, older_project):
    if older_project:
        for kind in ("TABLES", "SEQUENCES"):
            postgres.execute(postgres_url, f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO anon, authenticated")
    Store(postgres_url).close()
    grants = postgres.execute(
        postgres_url,
        "SELECT relname, grantee::regrole::text, privilege_type FROM pg_class, aclexplode(relacl) "
        "WHERE relnamespace = 'public'::regnamespace AND grantee <> relowner",
    )
    assert set(grants) == {(table.name, "anon", "SELECT") for table in PUBLIC}
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        postgres.execute(postgres_url, "SET ROLE anon; SELECT prompt FROM model_calls")
