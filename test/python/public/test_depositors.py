"""Getting in and out on a public chain."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from eth_account import Account
from support.forge import ROOT
from support.operators import KEYS, OPERATOR, ROUND_SECONDS, START, agent, secret, without_boundary
from support.waiting import wait_for

from agent.chain.abi import explain_revert
from agent.units import DAY, WAD

DEPOSITOR = {"METTLE_DEPOSITOR_KEY": secret("depositor")}
ME = KEYS["depositor"].address


class Manual:
    """Runs the shell blocks of docs/depositing.md, by their heading and their place under it."""

    def __init__(self, world, vault):
        sections = re.split(r"^#+ (.*)\n", (ROOT / "docs/depositing.md").read_text(), flags=re.MULTILINE)
        self._blocks = {
            heading: re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
            for heading, text in zip(sections[1::2], sections[2::2], strict=True)
        }
        keystore, password = world.folder / "keystore", world.folder / "password"
        keystore.write_text(json.dumps(Account.encrypt(secret("depositor"), "pw", kdf="pbkdf2", iterations=2)))
        password.write_text("pw")
        contracts = world.deployment["contracts"]
        self._environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(world.folder),
            "ETH_RPC_URL": world.url,
            "ETH_KEYSTORE": str(keystore),
            "ETH_PASSWORD": str(password),
            "ME": ME,
            "MARKET": contracts["Market"],
            "RUNNER": contracts["AIRunner"],
            "INDEX": contracts["AllocationController"],
            "VAULT": vault.address,
        }

    def attempt(self, heading, place=0, **variables):
        command = ["sh", "-e", "-c", self._blocks[heading][place]]
        return subprocess.run(command, env=self._environment | variables, capture_output=True, text=True, timeout=100)

    def follow(self, heading, place=0, **variables):
        done = self.attempt(heading, place, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout


def test_with_everyone_gone_a_depositor_gets_out_with_cast_alone(world):
    vault, index, usd = world.vault("Momentum Alpha"), world.arena.index, world.arena.usd
    manual = Manual(world, vault)
    for target in ("Momentum Alpha", "index"):
        world.mettle("depositor", DEPOSITOR, "deposit", target, "1,000", "--no-wait")
    # They leave a position open, a decision sealed, the index invested, and a boundary unmarked behind the last mark.
    without_boundary(world.feeds, START + 5 * ROUND_SECONDS)
    with world.player("operator", OPERATOR, agent()) as operator:
        world.play(range(7), operator)
    assert index.read("holdingOf", vault.address)[0] and vault.read("accountedHoldings", 0)

    for fund in (vault, index):
        manual.follow("Request", 1, FUND=fund.address)
    manual.follow("Request", FUND=vault.address)
    assert "TooEarly" in revert_in(manual.attempt("Halt").stderr, world)
    world.move_to(7 + 7 * DAY // ROUND_SECONDS, 0)
    manual.follow("Halt")
    assert manual.follow("Skip", FIRST="5", LAST="5").startswith("5\n")
    manual.follow("Settle")
    manual.follow("Claim", FUND=vault.address)
    from_vault_usd = usd.read("balanceOf", ME)
    assert from_vault_usd == pytest.approx(1_000 * vault.read("sharePrice"), rel=1e-9) and from_vault_usd > 1_010 * WAD

    manual.follow("Settle", 1)
    worth_usd = index.read("convertToAssets", index.read("balanceOf", ME))
    manual.follow("Request", FUND=index.address)
    world.move_to(8 + 7 * DAY // ROUND_SECONDS, 0)
    manual.follow("Settle", 1)
    manual.follow("Claim", FUND=index.address)
    assert usd.read("balanceOf", ME) - from_vault_usd == pytest.approx(worth_usd, rel=1e-9) and worth_usd > 1_000 * WAD
    assert vault.read("balanceOf", ME) == index.read("balanceOf", ME) == 0


def revert_in(stderr, world):
    """cast shows an error's bytes, having no ABI to name it by."""
    return explain_revert(bytes.fromhex(re.search(r'data: "0x(\w+)"', stderr)[1]), world.arena.node.errors)


def test_deposit_and_withdraw_wait_for_the_boundary_and_settle_it_when_no_keeper_does(world):
    vault = world.vault("Momentum Alpha")
    trading = {"METTLE_TRADER_KEY": secret("operator")}
    with world.player("trader", trading, agent()) as trader, ThreadPoolExecutor(1) as pool:
        depositing = pool.submit(world.mettle, "depositor", DEPOSITOR, "deposit", vault.address, "500")
        wait_for(lambda: vault.read("pendingDepositRequest", 1, ME) or depositing.done())
        world.move_to(1, 0)
        assert "Deposited $500.00 in Momentum Alpha" in depositing.result()
        world.play([1], trader)

    said = world.mettle("depositor", DEPOSITOR, "withdraw", "momentum alpha", "200", "--no-wait")
    assert "priced at boundary 2" in said
    # A decision is sealed, so the boundary needs a mark, and no reporter is running.
    world.move_to(30, 0)
    refused = world.attempt("depositor", DEPOSITOR, "withdraw", "Momentum Alpha")
    assert "boundary 2 is long past and has no prices; your request stands" in refused.err
    with world.player("operator", OPERATOR, agent()) as operator:
        wait_for(lambda: operator.step() or vault.read("filledThrough") >= 2)
    said = world.mettle("depositor", DEPOSITOR, "withdraw", "Momentum Alpha")
    assert "Withdrew $200.00 from Momentum Alpha" in said and "holds 300.0000 shares" in said


@pytest.mark.parametrize(
    ("environment", "words", "message"),
    [
        ({}, ("deposit", "index", "5"), "METTLE_DEPOSITOR_KEY is not set"),
        (DEPOSITOR, ("deposit", "Nobody", "5"), "there is no vault called Nobody; choose index or one of: Momentum"),
        (DEPOSITOR, ("withdraw", "index"), "you hold no shares of index"),
        ({"METTLE_DEPOSITOR_KEY": secret("reporter 1")}, ("deposit", "index", "5"), "it has 0 of the gas coin"),
    ],
)
def test_a_flow_that_cannot_be_made_says_why(world, environment, words, message):
    assert message in world.attempt("depositor", environment, *words).err
