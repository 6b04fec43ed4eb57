"""Deploys an arena from the packaged bytecode, in the order of `script/Stack.sol`, and launches agents in one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from agent.addresses import FACTORY_NONCE, created_address
from agent.chain.node import Node
from agent.chain.sender import Receipt, Sender
from agent.contracts.arena import Arena
from agent.contracts.artifacts import artifacts
from agent.contracts.contract import Contract
from agent.contracts.deployment import Addresses, Deployment
from agent.ledger import Rails
from agent.ledger.index import Gates
from agent.ledger.vault import STAKE_USD
from agent.units import WAD, Grid

FAUCET_LIMIT_USD = 1_000_000 * WAD


class Terms(NamedTuple):
    operator: str
    reporters: Sequence[str]
    quorum: int
    assets: Sequence[str]
    grid: Grid
    fee_bps: int
    gates: Gates


def deploy(node: Node, deployer: Sender, terms: Terms) -> Deployment:
    """Each step is an intent, so an interrupted deployment resumes. The deployer's key must be new to the chain."""
    node.errors = [artifact.abi for artifact in artifacts().values()]
    found: dict[str, str] = {}

    def create(name: str, *args: Any) -> str:
        code = artifacts()[name].abi.encode_constructor(artifacts()[name].bytecode, *args)
        found[name] = str(deployer.send(f"deploy:{name}", 0, None, code).contract_address)
        return found[name]

    identity = create("IdentityRegistry")
    for name in ("ReputationRegistry", "ValidationRegistry"):
        Contract(node, name, create(name)).call("initialize", identity).send(deployer, f"initialize:{name}")
    reporters = create("ReporterQuorum", terms.reporters, terms.quorum)
    future_factory = created_address(deployer.address, FACTORY_NONCE)
    market = create("Market", reporters, future_factory, terms.assets, *terms.grid, terms.fee_bps)
    factory = create("VaultFactory", market, identity, found["ReputationRegistry"], found["ValidationRegistry"])
    create("ArenaLens", factory, create("AllocationController", market, terms.operator, *terms.gates))

    made = Contract(node, "VaultFactory", factory)
    addresses = Addresses(**found, AIRunner=made.read("runner"), StrategyVault=made.read("implementation"))
    return Deployment(chain_id=node.chain_id, deployment_block=0, contracts=addresses)


def launch(arena: Arena, owner: Sender, name: str, trader: str, rails: Rails) -> None:
    """Once for each owner and name."""
    _provide(arena, owner, arena.factory, STAKE_USD, f"launch:{name}")
    arena.factory.call("launchAgent", name, trader, *rails).send(owner, f"launch:{name}")


def request_deposit(arena: Arena, depositor: Sender, vault: Contract, amount_usd: int, intent: str) -> Receipt:
    _provide(arena, depositor, vault, amount_usd, intent)
    return vault.call("requestDeposit", amount_usd, depositor.address, depositor.address).send(depositor, intent)


def _provide(arena: Arena, account: Sender, spender: Contract, amount_usd: int, intent: str) -> None:
    """Draw test dollars from the faucet, and let `spender` take them."""
    arena.market.call("faucet", account.address, amount_usd).send(account, f"faucet:{intent}")
    arena.usd.call("approve", spender.address, amount_usd).send(account, f"approve:{intent}")
