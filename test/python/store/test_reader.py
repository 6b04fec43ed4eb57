"""Every way of reading passes the same tests."""

import socket
from contextlib import closing

import httpx
import pytest
from sqlalchemy import insert
from support import postgres, supabase
from support.rows import row

from agent.errors import MettleError
from agent.home import Home
from agent.store.database import Store, StoreError
from agent.store.reader import SqlReader, open_reader
from agent.store.supabase import SupabaseReader
from agent.store.tables import PUBLIC, agents, battles, decisions, metadata, results

NAMES = [
    "Momentum Alpha", "a,b", 'say "hi"', '"', "it's", "(x)", "[y]", "{z}", "back\\slash", "end\\", "null", "true",
    "Infinity", "007", "1.50", "a&b=c#d+e%20", "é 🙂", "*",
]  # fmt: skip
BATTLE = row(
    battles, id=2, capital_usd=2**255 + 1, genesis=2**40, assets=["mETH"], deployment={"n": {"wei": "1"}}, last_round=7
)
RESULT = row(results, battle_id=2, agent="A", return_wad=-(10**18) - 1, net_return=0.1 + 0.2, drawdown=1.0)
PRIVATE = [table for table in metadata.sorted_tables if table not in PUBLIC]


def fill(url):
    with closing(Store(url)) as store, store.write() as db:
        db.execute(insert(battles), [row(battles), BATTLE, row(battles, id=3, last_round=9)])
        db.execute(insert(agents), [row(agents, name=name, slot=slot) for slot, name in enumerate(NAMES)])
        db.execute(insert(decisions), [row(decisions, round=number, by_model=number == 2) for number in (1, 2)])
        db.execute(insert(results), [row(results, agent=name, round=n) for n in range(1, 1_251) for name in "BA"])
        db.execute(insert(results), RESULT)
        for table in PRIVATE:
            db.execute(insert(table), row(table))
    return url


@pytest.fixture(scope="module")
def filled_postgres():
    return fill(postgres.fresh_url())


@pytest.fixture(scope="module")
def api(filled_postgres):
    with supabase.serve(filled_postgres) as url:
        yield url


@pytest.fixture(scope="module", params=["sqlite", "postgres", "supabase"])
def reader(request, tmp_path_factory):
    if request.param == "sqlite":
        opened = SqlReader(fill(f"sqlite:///{tmp_path_factory.mktemp('reader')}/mettle.db"))
    elif request.param == "postgres":
        opened = SqlReader(request.getfixturevalue("filled_postgres"))
    else:
        opened = SupabaseReader(request.getfixturevalue("api"), supabase.PUBLISHABLE_KEY)
    with closing(opened):
        yield opened


def column(reader, table, name, **query):
    return [found[name] for found in reader.rows(table, columns=[name], **query)]


def test_values_come_back_exactly_as_written(reader):
    assert repr(reader.rows("battles", where={"id": 2})) == repr([BATTLE])
    assert repr(reader.rows("results", where={"battle_id": 2})) == repr([RESULT])


def test_every_public_table_can_be_read(reader):
    assert {table.name for table in PUBLIC if reader.rows(table.name, limit=1)} == {
        "battles", "agents", "decisions", "results",
    }  # fmt: skip


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(reader, name):
    assert column(reader, "agents", "name", where={"name": name}) == [name]
    assert set(column(reader, "agents", "name", among={"name": [name, "(x)", "nobody"]})) == {name, "(x)"}


def test_more_rows_than_the_cap_all_arrive_in_order(reader):
    expected = [{"agent": name, "round": number} for number in range(1, 1_251) for name in "AB"]
    query = {"where": {"battle_id": 1}, "columns": ["agent", "round"]}
    assert reader.rows("results", **query) == expected
    assert reader.rows("results", **query, limit=1_001) == expected[:1_001]


def test_conditions_combine(reader):
    query = {"where": {"battle_id": 1, "agent": "A"}, "at_least": {"round": 5}, "at_most": {"round": 9}}
    assert column(reader, "results", "round", **query, order=["-round"]) == [9, 8, 7, 6, 5]
    assert column(reader, "results", "round", **query, among={"round": range(1, 1_200, 6)}) == [7]
    assert column(reader, "results", "round", **query, among={"round": []}) == []
    assert column(reader, "results", "round", **query, limit=0) == []
    assert column(reader, "decisions", "round", where={"by_model": True}) == [2]


def test_nulls_can_be_asked_for_and_sort_last(reader):
    assert column(reader, "battles", "id", where={"last_round": None}) == [1]
    assert column(reader, "battles", "id", order=["last_round"]) == [2, 3, 1]
    assert column(reader, "battles", "id", order=["-last_round"]) == [3, 2, 1]


@pytest.mark.parametrize(
    ("table", "query", "cause"),
    [
        ("model_calls", {}, "not a public table"),
        ("agents", {"columns": ["*"]}, "no column"),
        ("agents", {"order": ["-share_price"]}, "cannot be compared"),
    ],
)
def test_a_request_that_cannot_be_answered_rightly_is_refused(reader, table, query, cause):
    with pytest.raises(ValueError, match=cause):
        reader.rows(table, **query)


def test_a_store_that_no_runner_has_made_reads_as_empty_and_is_not_created(tmp_path, postgres_url):
    home = Home(tmp_path / "nowhere")
    with closing(open_reader(home)) as local, closing(SqlReader(postgres_url)) as remote:
        assert local.rows("battles") == remote.rows("battles") == []
        assert not home.path.exists()
        assert postgres.execute(postgres_url, "SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
        fill(home.store_url)
        assert len(local.rows("battles")) == 3


def test_a_store_out_of_reach_is_an_error(tmp_path):
    (tmp_path / "notes").write_text("my notes\n" * 100)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for reader in (
            SqlReader(f"sqlite:///{tmp_path}/notes"),
            SqlReader(f"sqlite:///{tmp_path}/notes/mettle.db"),
            SqlReader(f"postgresql://me@{address}/db"),
            SupabaseReader(f"http://{address}", supabase.PUBLISHABLE_KEY),
        ):
            with closing(reader), pytest.raises(StoreError, match="cannot read the store"):
                reader.rows("battles")


def test_the_environment_chooses_supabase(api, monkeypatch):
    monkeypatch.setenv("SUPABASE_URL", api + "/")
    with pytest.raises(MettleError, match="SUPABASE_PUBLISHABLE_KEY is not set"):
        open_reader(Home.find())
    monkeypatch.setenv("SUPABASE_PUBLISHABLE_KEY", supabase.PUBLISHABLE_KEY)
    with closing(open_reader(Home.find())) as reader:
        assert len(reader.rows("battles")) == 3


def test_the_publishable_key_reads_nothing_private_and_writes_nothing(api, filled_postgres):
    """This API grants its roles everything when it starts, so row security alone stands in the way here."""
    names = [*metadata.tables, "alembic_version"]

    def contents():
        return [postgres.execute(filled_postgres, f"SELECT t::text FROM {name} t ORDER BY 1") for name in names]

    before = contents()
    with httpx.Client(base_url=f"{api}/rest/v1/", headers={"apikey": supabase.PUBLISHABLE_KEY}) as client:
        for name in [*(table.name for table in PRIVATE), "alembic_version"]:
            assert client.get(name).json() == []
            assert client.get(name, headers={"apikey": supabase.SECRET_KEY}).json() != []
        assert client.post("agents", json=row(agents, name="new")).json()["code"] == "42501"
        assert client.post("alembic_version", json={"version_num": "9"}).json()["code"] == "42501"
        assert client.patch("battles?id=eq.1", json={"status": "ended"}).is_success
        for table in metadata.sorted_tables:
            assert client.delete(f"{table.name}?{table.c[0].name}=not.is.null").is_success
    assert contents() == before


def test_a_wrong_key_is_an_error(api):
    with closing(SupabaseReader(api, "sb_publishable_wrong")) as reader, pytest.raises(StoreError, match="API key"):
        reader.rows("battles")
