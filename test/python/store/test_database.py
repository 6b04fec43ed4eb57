import socket
import sqlite3
import stat
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import func, insert, make_url, select, text, update
from support import postgres
from support.rows import row
from support.waiting import PATIENCE_SECONDS

from agent.store import engines
from agent.store.database import Store, StoreError, insert_new, upsert
from agent.store.leases import hold
from agent.store.tables import battles, leases, memories


def add_battle(store, **values):
    with store.write() as db:
        db.execute(insert(battles), row(battles, **values))


def count_battles(db):
    return db.scalar(select(func.count()).select_from(battles))


def refusal(url):
    with pytest.raises(StoreError) as caught:
        Store(url)
    assert "\n" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize("amount", [10 * 10**18 + 1, -(2**255), 2**256 - 1])
def test_amounts_are_exact(store, amount):
    add_battle(store, capital_usd=amount)
    with store.read() as db:
        assert db.scalar(select(battles.c.capital_usd)) == amount


def test_a_failed_write_saves_nothing_and_quotes_no_value(store):
    with pytest.raises(StoreError, match=r"(?i)cannot write the store at .*foreign key") as caught, store.write() as db:
        db.execute(insert(battles), row(battles))
        db.execute(insert(memories), row(memories, battle_id=987_654, agent="private words"))
    assert "987654" not in str(caught.value)
    assert "private words" not in str(caught.value)
    with store.read() as db:
        assert count_battles(db) == 0


def test_the_callers_own_error_passes_through_and_rolls_back(store):
    with pytest.raises(FileNotFoundError), store.write() as db:
        db.execute(insert(battles), row(battles))
        raise FileNotFoundError
    with store.read() as db:
        assert count_battles(db) == 0


def test_a_read_sees_one_moment_and_blocks_no_writer(store):
    with store.read() as db:
        assert count_battles(db) == 0
        add_battle(store)
        assert count_battles(db) == 0
    with store.read() as db:
        assert count_battles(db) == 1


def test_a_read_cannot_write(store):
    with pytest.raises(StoreError, match=r"read-?only"), store.read() as db:
        db.execute(insert(battles), row(battles))


def test_writers_that_read_first_wait_their_turn(store, store_url):
    add_battle(store, settled_round=0)

    def count_up(_):
        with closing(Store(store_url)) as own:
            for _ in range(20):
                with own.write() as db:
                    seen = db.scalar(select(battles.c.settled_round).with_for_update())
                    db.execute(update(battles).values(settled_round=seen + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, range(4)))
    with store.read() as db:
        assert db.scalar(select(battles.c.settled_round)) == 80


def test_upsert_overwrites_and_insert_new_does_not(store):
    def named(holder, *names):
        return [row(leases, name=name, holder=holder) for name in names]

    with store.write() as db:
        upsert(db, leases, [])
        insert_new(db, leases, [])
        upsert(db, leases, named("first", "a", "b"))
        upsert(db, leases, named("second", "b", "c"))
        insert_new(db, leases, named("third", "c", "d"))
        holders = db.scalars(select(leases.c.holder).order_by(leases.c.name)).all()
    assert holders == ["first", "second", "second", "third"]


def test_sqlite_is_private_durable_and_one_file_once_closed(tmp_path):
    file = tmp_path / "what? 100%25 #é" / "mettle.db"
    with closing(Store(f"sqlite:///{file}")) as store, store.write() as db:
        assert [db.scalar(text(f"PRAGMA {name}")) for name in ("journal_mode", "synchronous")] == ["wal", 2]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
    assert list(file.parent.iterdir()) == [file]


def test_a_full_disk_loses_nothing(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/a.db")) as store:
        add_battle(store)
        with pytest.raises(StoreError, match="disk is full"), store.write() as db:
            db.execute(text("PRAGMA max_page_count = 1"))
            db.execute(insert(battles), row(battles, id=2))
            db.execute(insert(battles), row(battles, id=3, preset="x" * 100_000))
        with store.read() as db:
            assert count_battles(db) == 1


def test_a_writer_that_never_lets_go_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "BUSY_SECONDS", 0.05)
    with closing(Store(f"sqlite:///{tmp_path}/a.db")) as store, closing(sqlite3.connect(tmp_path / "a.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            add_battle(store)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    file = tmp_path / "notes"
    file.write_text("my notes\n" * 100)
    assert "not a database" in str(refusal(f"sqlite:///{file}"))
    assert "not a folder" in str(refusal(f"sqlite:///{file}/mettle.db"))
    assert "not a folder" in str(refusal(f"sqlite:///{file}/deeper/mettle.db"))
    assert file.read_text() == "my notes\n" * 100


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("hunter2", "must start with"),
        ("mysql://me:hunter2@127.0.0.1:{port}/db", "must start with"),
        ("sqlite:///:memory:", "on disk"),
        ("postgresql://me:x@hunter2@127.0.0.1:{port}/db", "%40"),
        ("postgresql://me:hunter2/db", "should look like"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/db?nonsense=1", "nonsense"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/db?port=x", "port"),
        ("postgres://me:hunter2@127.0.0.1:{port}/db", "refused"),
    ],
)
def test_a_bad_url_names_the_cause_and_not_the_password(url, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error = refusal(url.format(port=closed.getsockname()[1]))
    assert cause in str(error)
    assert "hunter2" not in "".join(traceback.format_exception(error))


def test_a_wrong_password_is_not_repeated(postgres_url):
    message = str(refusal(postgres_url.replace(postgres.PASSWORD, "hunter2")))
    assert "password authentication failed" in message
    assert "hunter2" not in message


def test_a_lost_connection_stops_the_write_and_the_store_recovers(postgres_url):
    def disconnect():
        postgres.execute(
            postgres_url,
            f"SELECT pg_terminate_backend(pid, {PATIENCE_SECONDS * 1_000}) FROM pg_stat_activity "
            f"WHERE application_name = 'mettle' AND datname = '{make_url(postgres_url).database}'",
        )

    with closing(Store(postgres_url)) as store:
        with pytest.raises(StoreError, match="connection"), store.write() as db:
            db.execute(insert(battles), row(battles))
            disconnect()
        add_battle(store)
        disconnect()
        add_battle(store, id=2)
        with store.read() as db:
            assert count_battles(db) == 2


def test_everything_works_through_a_transaction_pooler(postgres_url):
    with postgres.pooled(postgres_url) as url, closing(Store(url)) as store, hold(store, ["job"]) as lease:
        for number in range(1, 13):  # psycopg would prepare a statement on its sixth use
            add_battle(store, id=number)
            with store.read() as db:
                assert count_battles(db) == number
        lease.check()
