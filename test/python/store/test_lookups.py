"""What pages ask for costs the same however long the history is."""

from contextlib import closing

import pytest
from sqlalchemy import Engine, event, insert, text
from support.postgres import fresh_url
from support.rows import row

from agent.store.database import Store
from agent.store.reader import SqlReader
from agent.store.tables import battles, results

AGENTS = [f"agent {number}" for number in range(20)]
CURVE = {"round": range(1, 201, 4)}
QUERIES = [
    {"where": {"battle_id": 1}, "among": CURVE},
    {"where": {"battle_id": 1}, "among": CURVE, "order": ["round"]},
    {"where": {"battle_id": 1}, "among": CURVE, "order": ["agent", "round"]},
    {"where": {"battle_id": 1}, "among": {**CURVE, "agent": AGENTS}},
    {"where": {"battle_id": 1, "agent": AGENTS[3]}, "among": CURVE},
    {"where": {"battle_id": 1}, "order": ["-round"], "limit": 40},
    {"where": {"battle_id": 1, "agent": AGENTS[3]}, "order": ["-round"], "limit": 40},
]
ROUNDS = 4_000


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def history(request, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('history')}/a.db" if request.param == "sqlite" else fresh_url()
    with closing(Store(url)) as store, closing(SqlReader(url)) as reader:
        with store.write() as db:
            db.execute(insert(battles), row(battles))
            db.execute(insert(results), [row(results, agent=name, round=0) for name in AGENTS])
            copied = ", ".join("n" if column.name == "round" else column.name for column in results.c)
            numbers = f"WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < {ROUNDS})"
            db.execute(text(f"{numbers} INSERT INTO results SELECT {copied} FROM counter, results ORDER BY n"))
            if request.param == "postgres":
                db.execute(text("ANALYZE results"))  # as its autovacuum would have
        yield store, reader


def rows_visited(plan):
    own = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
    return max([own, *map(rows_visited, plan.get("Plans", []))])


@pytest.mark.parametrize("query", QUERIES)
def test_a_page_reads_little_more_than_it_shows(history, query):
    store, reader = history
    sent = []

    def note(_db, _cursor, statement, parameters, *_):
        sent.append((statement, parameters))

    event.listen(Engine, "before_cursor_execute", note)
    shown = len(reader.rows("results", columns=["agent", "round", "net_return"], **query))
    event.remove(Engine, "before_cursor_execute", note)
    statement, parameters = sent[-1]
    with store.read() as db:
        if db.dialect.name == "postgresql":
            explained = db.exec_driver_sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters).scalar()
            assert 0 < rows_visited(explained[0]["Plan"]) <= len(AGENTS) * (shown + 1)
        else:
            steps = []
            db.connection.set_progress_handler(lambda: steps.append(1), 1)
            db.exec_driver_sql(statement, parameters).all()
            assert 0 < len(steps) <= 100 * shown
