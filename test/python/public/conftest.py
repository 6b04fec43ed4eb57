from contextlib import ExitStack
from functools import partial

import pytest
from support.feeds import price_feeds
from support.nodes import QUICK
from support.operators import World, public_arena, unhurried

from agent.chain.node import connect


@pytest.fixture(scope="session")
def deployed():
    with public_arena() as arena:
        yield arena


@pytest.fixture
def world(deployed, tmp_path, monkeypatch):
    """The arena as it was deployed, whatever an earlier test did to it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("agent.run.venue.connect", partial(connect, patience=QUICK))
    snapshot = deployed.anvil.rpc("evm_snapshot")
    with unhurried(), price_feeds() as feeds, ExitStack() as stack:
        yield World(deployed, feeds, tmp_path, stack)
    deployed.anvil.rpc("anvil_dropAllTransactions")
    deployed.anvil.rpc("evm_setAutomine", True)
    assert deployed.anvil.rpc("evm_revert", snapshot)
