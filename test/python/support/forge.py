"""An anvil with the arena on it, deployed as users deploy it: by `forge script Deploy --broadcast --slow`."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from eth_account import Account

from support.nodes import Anvil, separate_anvil

ROOT = Path(__file__).resolve().parents[3]
# Apart from `out/`, which `forge test` may be rewriting at the same time.
BUILD = ROOT / "cache" / "deploy"
MNEMONIC = "test test test test test test test test test test test junk"


@dataclass(frozen=True)
class Arena:
    anvil: Anvil
    path: Path
    """The `deployed.json` that the script wrote."""

    @property
    def deployment(self):
        return json.loads(self.path.read_text())


def anvil_account(index):
    """Unless told otherwise, the script deploys from 0, and makes 1 the operator and trader and 2 the reporter."""
    Account.enable_unaudited_hdwallet_features()
    return Account.from_mnemonic(MNEMONIC, account_path=f"m/44'/60'/0'/0/{index}")


def abi_of(contract):
    """Call it once an arena has been deployed, which builds the contracts."""
    return json.loads((BUILD / "out" / f"{contract}.sol" / f"{contract}.json").read_text())["abi"]


def run_deploy(path, *arguments, **settings):
    """Run the script, which writes to `path`. `round_seconds=60` sets METTLE_ROUND_SECONDS; a list is comma-joined."""
    forge = shutil.which(Path(sys.executable).with_name("forge")) or shutil.which("forge")
    if forge is None:
        pytest.skip("forge is not installed")
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | {
        "FOUNDRY_OUT": str(BUILD / "out"),
        "FOUNDRY_CACHE_PATH": str(BUILD / "cache"),
        "FOUNDRY_BROADCAST": str(path.parent / "broadcast"),
        "FOUNDRY_OFFLINE": "true",
        "METTLE_DEPLOYMENT": str(path),
    }
    for name, value in settings.items():
        environment[f"METTLE_{name.upper()}"] = ",".join(value) if isinstance(value, list) else str(value)
    command = [forge, "script", "script/Deploy.s.sol", *arguments]
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Workers share the build, and forge would read what another is writing.
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600)


def deploy_to(anvil, path, **settings):
    # Sent a batch, anvil now and then queues a transaction behind one that it has just mined, and forge waits for ever.
    done = run_deploy(path, "--broadcast", "--slow", "--rpc-url", anvil.url, **settings)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def scratch_deployment():
    """Yield a path for the script's output. It is under cache/, as forge may write only inside the project."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=BUILD) as folder:
        yield Path(folder) / "deployed.json"


@contextmanager
def deployed_arena(*anvil_options, **settings):
    """For example `deployed_arena(reporters=[a, b, c], quorum=2, round_seconds=60)`."""
    with separate_anvil(*anvil_options) as anvil, scratch_deployment() as path:
        deploy_to(anvil, path, **settings)
        yield Arena(anvil, path)
