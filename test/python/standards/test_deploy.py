"""What `Deploy.t.sol` cannot reach: the script's defaults, and settings that forge cannot parse."""

import json

import pytest
from support.forge import ROOT, run_deploy, scratch_deployment

COMMITTED = ROOT / "deployed.json"


def test_a_plain_run_writes_the_committed_file():
    with scratch_deployment() as path:
        done = run_deploy(path)

        assert done.returncode == 0, done.stderr
        assert path.read_text() == COMMITTED.read_text()


def test_the_committed_addresses_are_those_of_a_fresh_anvil(arena):
    committed = json.loads(COMMITTED.read_text())

    for part in ("chainId", "tokens", "contracts", "agents"):
        assert arena.deployment[part] == committed[part]
    for address in committed["contracts"].values():
        assert arena.anvil.rpc("eth_getCode", address, "latest") != "0x"


@pytest.mark.parametrize(("name", "value"), [("round_seconds", "4h"), ("reporters", "0x12"), ("operator", "me")])
def test_a_mistyped_setting_is_refused_by_name(name, value):
    with scratch_deployment() as path:
        done = run_deploy(path, **{name: value})

        assert done.returncode != 0
        assert f"METTLE_{name.upper()}" in done.stderr
        assert not path.exists()


def test_a_mistyped_key_is_refused_and_not_printed():
    secret = "ab12" * 16
    with scratch_deployment() as path:
        done = run_deploy(path, deployer_key=secret + "z")

    assert done.returncode != 0
    assert "METTLE_DEPLOYER_KEY" in done.stderr
    assert secret not in done.stdout + done.stderr
