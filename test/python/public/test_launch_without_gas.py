"""A newcomer's key is often not funded yet."""


def test_launch_asks_for_gas_before_it_starts(world):
    ran = world.attempt("newcomer", {"METTLE_TRADER_KEY": "0x" + "ab" * 32}, "launch", "Night Owl")
    assert (ran.code, ran.out) == (1, "")
    assert "has nothing to pay gas with; send it some of the chain's coin" in ran.err
