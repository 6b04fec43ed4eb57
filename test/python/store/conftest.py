from contextlib import closing

import pytest
from support.postgres import postgres_url, store_url  # noqa: F401

from agent.store.database import Store


@pytest.fixture
def store(store_url):  # noqa: F811
    with closing(Store(store_url)) as opened:
        yield opened
