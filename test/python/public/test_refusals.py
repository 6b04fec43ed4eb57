"""A wrong chain, wrong code or a wrong key stops a command before it has sent anything."""

import json

import pytest
from support import nodes
from support.commands import attempt
from support.operators import KEYS, OPERATOR, agent, secret

from agent.chain.keys import LOCAL_KEYS


def refusal(world, environment, *words, text=None):
    height = world.anvil.height
    ran = world.attempt("someone", environment, *words or ["run"], text=text)
    (line,) = ran.err.splitlines()
    assert (ran.code, world.anvil.height) == (1, height)
    if not words:
        assert "there is no battle" in attempt("battle", "status", "--home", world.folder / "someone").err
    return line


def rewrite(world, **changes):
    (world.folder / "deployed.json").write_text(json.dumps(world.deployment | changes))


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({}, "a public chain needs a key: set METTLE_TRADER_KEY"),
        ({"METTLE_TRADER_KEY": secret("rival")}, f"no agent in this arena trades with {KEYS['rival'].address}"),
        ({"METTLE_OPERATOR_KEY": secret("rival")}, "does not own the index"),
        ({"METTLE_REPORTER_KEYS": secret("operator")}, "is not one of this arena's reporters"),
        ({"METTLE_KEEPER_KEY": secret("reporter 1")}, "a reporter's key may have no other role"),
        ({"METTLE_KEEPER_KEY": "0x" + "ab" * 32}, "has nothing to pay gas with"),
        ({"METTLE_KEEPER_KEY": "0x" + "ab" * 31}, "holds neither a private key"),
        (OPERATOR | {"METTLE_WEBHOOK_URL": "example"}, "METTLE_WEBHOOK_URL must hold a URL"),
    ],
)
def test_a_key_without_its_role(world, environment, message):
    assert message in refusal(world, environment)


def test_an_agent_that_the_key_does_not_trade(world):
    line = refusal(world, {"METTLE_TRADER_KEY": secret("rival")}, text=agent())
    assert "trades no agent named Momentum Alpha; check the key, or `mettle launch` it" in line


def test_a_deployment_that_is_not_confirmed_yet(world):
    line = refusal(world, OPERATOR, text="[network]\nconfirmations = 1000")
    assert "the arena's deployment does not have its 1000 confirmations yet" in line


def test_addresses_for_another_chain(world):
    rewrite(world, chainId=5003)
    assert "the node is on chain 31337, but the addresses in deployed.json are for chain 5003" in refusal(
        world, OPERATOR
    )


def test_a_named_network_whose_url_is_on_another_chain(world):
    world.url = f"mantle-sepolia,{world.url}"
    assert "it is on chain 31337, not 5003" in refusal(world, OPERATOR)


def test_other_code_or_none_at_an_address(world):
    contracts = world.deployment["contracts"]
    for address, found in ((contracts["AIRunner"], "other code"), (KEYS["rival"].address, "no contract")):
        rewrite(world, contracts=contracts | {"Market": address})
        assert f"has Market at {address}, where the chain has {found}" in refusal(world, OPERATOR)


@pytest.mark.parametrize(
    ("variable", "words"),
    [
        ("METTLE_OPERATOR_KEY", []),
        ("METTLE_REPORTER_KEYS", []),
        ("METTLE_TRADER_KEY", ["launch", "Mine"]),
        ("METTLE_DEPOSITOR_KEY", ["deposit", "index", "5"]),
    ],
)
def test_anvils_keys_off_its_own_chain(world, variable, words):
    rewrite(world, chainId=777)
    with nodes.proxy(
        world.anvil, nodes.only("eth_chainId", lambda request, _: nodes.result(request, hex(777)))
    ) as node:
        world.url = node.url
        assert f"{variable} holds one of anvil's well-known keys" in refusal(world, {variable: LOCAL_KEYS[1]}, *words)


def test_a_home_is_not_taken_to_another_arena_in_silence(world):
    depositor = {"METTLE_DEPOSITOR_KEY": secret("depositor")}
    world.mettle("depositor", depositor, "deposit", "index")
    rewrite(world, chainId=5003)
    assert "are for chain 5003" in world.attempt("depositor", depositor, "deposit", "index", "5").err
