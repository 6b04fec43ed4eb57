"""The ABIs and bytecode that ship with the package. `script/build_artifacts.py` writes them."""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from agent.chain.abi import Abi

_WORD = 32


class Artifact(NamedTuple):
    abi: Abi
    bytecode: str
    runtime: bytes
    immutables: list[int]
    """Where the constructor writes a word into the runtime code."""

    def matches(self, code: bytes) -> bool:
        blanked = bytearray(code)
        for start in self.immutables:
            blanked[start : start + _WORD] = bytes(_WORD)
        return blanked == self.runtime


@cache
def artifacts() -> dict[str, Artifact]:
    packaged = json.loads(files(__package__).joinpath("artifacts.json").read_bytes())
    return {
        name: Artifact(Abi(entry["abi"]), entry["bytecode"], bytes.fromhex(entry["runtime"]), entry["immutables"])
        for name, entry in packaged.items()
    }
