"""Compiles the contracts into `agent/contracts/artifacts.json`, so that running Mettle needs no compiler.

With `--check` it writes nothing, and fails when the packaged file differs from what the source compiles to.
"""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any

import solcx

ROOT = Path(__file__).resolve().parents[1]
TARGET = ROOT / "agent/contracts/artifacts.json"


def compile_contracts() -> dict[str, Any]:
    foundry = tomllib.loads((ROOT / "foundry.toml").read_text())["profile"]["default"]
    outputs = ["abi", "evm.bytecode.object", "evm.deployedBytecode.object", "evm.deployedBytecode.immutableReferences"]
    files = {f"src/{path.name}": path for path in sorted((ROOT / "src").glob("*.sol"))}
    request = {
        "language": "Solidity",
        "sources": {name: {"content": path.read_text()} for name, path in files.items()},
        "settings": {
            "remappings": foundry["remappings"],
            "evmVersion": foundry["evm_version"],
            "optimizer": {"enabled": foundry["optimizer"], "runs": foundry["optimizer_runs"]},
            "metadata": {"bytecodeHash": foundry["bytecode_hash"], "appendCBOR": foundry["cbor_metadata"]},
            "outputSelection": {name: {path.stem: outputs} for name, path in files.items()},
        },
    }
    compiled = solcx.compile_standard(request, solc_binary=ROOT / foundry["solc"])["contracts"]
    return {path.stem: _artifact(compiled[name][path.stem]) for name, path in files.items()}


def _artifact(contract: dict[str, Any]) -> dict[str, Any]:
    runtime = contract["evm"]["deployedBytecode"]
    places = sorted(place["start"] for uses in runtime["immutableReferences"].values() for place in uses)
    return {
        "abi": contract["abi"],
        "bytecode": contract["evm"]["bytecode"]["object"],
        "runtime": runtime["object"],
        "immutables": places,
    }


def main() -> int:
    lines = (
        f"{json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}" for name, value in compile_contracts().items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if "--check" not in sys.argv:
        TARGET.write_text(text)
    elif TARGET.read_text() != text:
        print(f"{TARGET.relative_to(ROOT)} does not match src/; run `make artifacts`", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
