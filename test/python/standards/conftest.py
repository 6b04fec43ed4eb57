import pytest
from support.forge import deployed_arena


@pytest.fixture(scope="session")
def arena():
    with deployed_arena() as deployed:
        yield deployed
