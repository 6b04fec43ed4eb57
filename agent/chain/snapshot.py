"""A local chain's saved state. It only saves time: the journal alone rebuilds the same chain."""

import json
import logging
from hashlib import sha256
from pathlib import Path

from agent.chain.node import Node
from agent.store.journal import Journal

log = logging.getLogger(__name__)


def save_snapshot(path: Path, node: Node, journal: Journal) -> None:
    state = bytes.fromhex(node.request("anvil_dumpState")[2:])
    block = journal.newest_block()
    header = {"block": block, "seal": _seal(state, journal, block)}
    draft = path.with_suffix(".part")
    try:
        draft.write_bytes(json.dumps(header).encode() + b"\n" + state)
        draft.replace(path)
    except OSError as error:
        log.warning("the chain's snapshot was not saved (%s); the next start replays the journal", error.strerror)
        draft.unlink(missing_ok=True)


def read_snapshot(path: Path, journal: Journal) -> str | None:
    """The state for `anvil_loadState`, if the file is whole and this journal led to it."""
    try:
        first_line, _, state = path.read_bytes().partition(b"\n")
        header = json.loads(first_line)
        if header["seal"] == _seal(state, journal, int(header["block"])):
            return f"0x{state.hex()}"
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        log.info("%s cannot be read: %s", path, error)
    log.warning("%s is damaged or is not of this journal; replaying the journal instead", path)
    return None


def _seal(state: bytes, journal: Journal, block: int) -> str:
    """Ties the state to the last transaction in it."""
    last = [(entry.tx_hash, entry.block_hash) for entry in journal.in_blocks(block, block)]
    return sha256(json.dumps(last).encode() + state).hexdigest()
