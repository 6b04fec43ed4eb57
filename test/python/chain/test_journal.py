import pytest
from support import postgres

from agent.store.journal import Journal, State, gas_by_round


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    return postgres.fresh_url() if request.param == "postgres" else f"sqlite:///{tmp_path / 'store.db'}"


def test_entries_come_back_whole_by_state_key_and_block(store, journal):
    first, replaced, replacement, reverted, waiting = (
        journal.add(intent, round_, sender, nonce, f"0x{index}", bytes([0, index]), 2**33)
        for index, (intent, round_, sender, nonce) in enumerate(
            [("a", 0, "A", 0), ("b", 1, "A", 1), ("b", 1, "A", 1), ("b", 1, "B", 0), ("c", 2, "A", 2)]
        )
    )
    Journal(store, 2).add("b", 1, "A", 0, "0x9", b"", 0)
    assert journal.newest_block() == 0
    first = first._replace(state=State.MINED, block_number=500, block_hash="0xa", gas_used=1)
    replacement = replacement._replace(state=State.MINED, block_number=501, block_hash="0xb", gas_used=20)
    reverted = reverted._replace(state=State.REVERTED, block_number=1200, block_hash="0xc", gas_used=300)
    replaced = replaced._replace(state=State.DROPPED)
    journal.save(first, replaced, replacement, reverted)

    assert journal.pending() == [waiting]
    assert journal.of_intent("A", "b") == [replaced, replacement]
    assert journal.newest_in_blocks("A", 1) == [replacement]
    assert list(journal.in_blocks(1, journal.newest_block())) == [first, replacement, reverted]
    with store.read() as db:
        assert list(gas_by_round(db, 1)) == [(0, 1), (1, 320)]
