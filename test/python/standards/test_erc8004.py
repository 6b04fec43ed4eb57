"""The official ERC-8004 client, and the registration files, against our registries on anvil."""

import base64
import json
import socket
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from support.forge import abi_of, anvil_account
from web3 import Web3

CHAIN = 31337
AWKWARD_NAMES = ['Zoë "the \\ slash" 龍 🐉', '"' * 64, '","active":false,"x":"', "é" * 32]


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """The client knows hosted nodes, subgraphs and gateways, and swallows some errors, so attempts are counted."""
    refused = []
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host != "127.0.0.1":
            refused.append(host)
            raise OSError(f"{host} is not loopback")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
    yield
    assert refused == []


def client(arena, account_index):
    from agent0_sdk import SDK  # Slow to import.

    contracts = arena.deployment["contracts"]
    return SDK(
        chainId=CHAIN,
        rpcUrl=arena.anvil.url,
        signer=anvil_account(account_index).key.to_0x_hex(),
        registryOverrides={
            CHAIN: {"IDENTITY": contracts["IdentityRegistry"], "REPUTATION": contracts["ReputationRegistry"]}
        },
    )


def mined(handle):
    return handle.wait_mined().result


def registered(sdk, name):
    agent = sdk.createAgent(name, "Trades on the tides.")
    agent.setMetadata({"version": "7"})
    mined(agent.registerOnChain())
    return agent


def contract(arena, name, address=None):
    web3 = Web3(Web3.HTTPProvider(arena.anvil.url))
    return web3.eth.contract(address or arena.deployment["contracts"][name], abi=abi_of(name))


def send(call):
    transaction = call.transact({"from": anvil_account(3).address})
    receipt = call.w3.eth.wait_for_transaction_receipt(transaction, poll_latency=0.02)
    assert receipt["status"] == 1
    return receipt


def launch(arena, name):
    factory, launcher = contract(arena, "VaultFactory"), anvil_account(3).address
    usd = contract(arena, "TestToken", arena.deployment["tokens"]["USD"])
    send(contract(arena, "Market").functions.faucet(launcher, 10 * 10**18))
    send(usd.functions.approve(factory.address, 10 * 10**18))
    receipt = send(factory.functions.launchAgent(name, launcher, 10_000, 2_000))
    event = factory.events.AgentLaunched()
    (log,) = (log for log in receipt["logs"] if log["address"] == factory.address)
    return event.process_log(log)["args"]


def assert_valid_registration(arena, agent):
    identity = contract(arena, "IdentityRegistry")
    scheme, payload = identity.functions.tokenURI(agent["agentId"]).call().split(",")
    assert scheme == "data:application/json;base64"
    file = json.loads(base64.b64decode(payload, validate=True).decode("utf-8"))

    image_scheme, image = file.pop("image").split(",")
    assert image_scheme == "data:image/svg+xml"
    assert ElementTree.fromstring(unquote(image)).tag == "{http://www.w3.org/2000/svg}svg"
    assert file == {
        "type": "https://eips.ethereum.org/EIPS/eip-8004#registration-v1",
        "name": agent["name"],
        "description": "A trading agent in a Mettle arena.",
        "services": [{"name": "DID", "endpoint": f"did:pkh:eip155:{CHAIN}:{agent['vault'].lower()}", "version": "v1"}],
        "x402Support": False,
        "active": True,
        "registrations": [{"agentId": agent["agentId"], "agentRegistry": f"eip155:{CHAIN}:{identity.address.lower()}"}],
        "supportedTrust": ["reputation"],
    }
    assert client(arena, 4).loadAgent(f"{CHAIN}:{agent['agentId']}").name == agent["name"]


def test_the_client_registers_an_agent_and_another_reads_it(arena):
    agent = registered(client(arena, 5), "Tide")

    read = client(arena, 6).loadAgent(agent.agentId)

    assert (read.name, read.description) == ("Tide", "Trades on the tides.")
    assert read.registration_file.owners == [anvil_account(5).address]
    assert read.walletAddress == anvil_account(5).address
    assert read.metadata["version"] == "7"


def test_the_client_sets_a_wallet_with_its_signature(arena):
    agent, wallet = registered(client(arena, 5), "Ebb"), anvil_account(7)

    mined(agent.setWallet(wallet.address, new_wallet_signer=wallet.key.to_0x_hex()))

    assert agent.getWallet() == wallet.address


def test_the_client_gives_feedback_and_reads_the_summary(arena):
    agent_id = registered(client(arena, 5), "Flood").agentId
    sdk, rater = client(arena, 6), anvil_account(6).address
    for value in ("-3.2", "8.4", "99.9"):
        mined(sdk.giveFeedback(agent_id, value, tag1="tradingYield", tag2="day"))
    mined(sdk.revokeFeedback(agent_id, 3))

    summary = sdk.feedback_manager.getReputationSummary(agent_id, clientAddresses=[rater], tag1="tradingYield")

    assert (summary["count"], summary["averageValue"]) == (2, 2.6)
    first = sdk.getFeedback(agent_id, rater, 1)
    assert (first.value, first.tags) == (-3.2, ["tradingYield", "day"])


def test_the_client_rates_a_launched_agent(arena):
    sdk, agent_id = client(arena, 6), f"{CHAIN}:{arena.deployment['agents'][0]['agentId']}"

    mined(sdk.giveFeedback(agent_id, 80))

    summary = sdk.feedback_manager.getReputationSummary(agent_id, clientAddresses=[anvil_account(6).address])
    assert (summary["count"], summary["averageValue"]) == (1, 80)


def test_each_deployed_agent_has_a_valid_registration_file(arena):
    assert len(arena.deployment["agents"]) == 5
    for agent in arena.deployment["agents"]:
        assert_valid_registration(arena, agent)


@pytest.mark.parametrize("name", AWKWARD_NAMES, ids=["mixed", "quotes", "json", "longest"])
def test_an_awkward_name_stays_text_in_the_registration_file(arena, name):
    agent = launch(arena, name)

    assert agent["name"] == name
    assert_valid_registration(arena, agent)
