import pytest
from sqlalchemy import BigInteger, Integer, insert

from agent.store.database import Store
from agent.store.journal import Journal
from agent.store.tables import battles


@pytest.fixture
def store_url(tmp_path):
    return f"sqlite:///{tmp_path / 'store.db'}"


@pytest.fixture
def store(store_url):
    store = Store(store_url)
    required = [column for column in battles.c if not column.nullable and not column.primary_key]
    row = {column.name: 0 if isinstance(column.type, Integer | BigInteger) else "0" for column in required}
    with store.write() as db:
        db.execute(insert(battles), [{**row, "id": 1}, {**row, "id": 2}])
    yield store
    store.close()


@pytest.fixture
def journal(store):
    return Journal(store, 1)
