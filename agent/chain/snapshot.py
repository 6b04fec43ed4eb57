"""A local chain's saved state. It only saves time: the journal alone rebuilds the same chain."""

import json
import logging
from hashlib import sha256
from pathlib import Path

from agent.chain.errors import RefusedError
from agent.chain.local_node import LocalNode
from agent.errors import MettleError
from agent.store.journal import Journal

log = logging.getLogger(__name__)


def saved_height(path: Path) -> int:
    """The newest block that a file says it holds, or 0. `restore` finds out if that is true, and reports any damage."""
    try:
        with path.open("rb") as file:
            return int(json.loads(file.readline())["height"])
    except (OSError, ValueError, LookupError, TypeError):
        return 0


class Snapshot:
    """One line of JSON that ties it to the journal, then the state as the node dumps it."""

    def __init__(self, path: Path, kind: str, node: LocalNode, journal: Journal) -> None:
        self._path = path
        self._kind = kind
        self._node = node
        self._journal = journal
        self.height = 0
        """The newest block in the file."""

    def restore(self) -> None:
        """Load it into a new chain, if the file is whole and this journal led to it on this kind of chain."""
        try:
            first_line, _, state = self._path.read_bytes().partition(b"\n")
            header = json.loads(first_line)
            if header["seal"] != self._seal(state, header["last_used"], header["height"]):
                raise ValueError("it is damaged, or of another journal or kind of chain")
            self._node.request("anvil_loadState", f"0x{state.hex()}")
        except FileNotFoundError:
            return
        except (OSError, ValueError, LookupError, TypeError, RefusedError) as error:
            log.warning("%s is of no use (%s); replaying the journal instead", self._path, error)
            self._path.unlink()  # The chain is about to take another course.
            return
        head = self._node.head()
        self._node.request("evm_setNextBlockTimestamp", head.timestamp)  # Loading leaves anvil's clock behind.
        self.height = head.number

    def save(self) -> None:
        draft = self._path.with_suffix(".part")
        try:
            with self._node.turn():
                height, last_used = self._node.head().number, self._journal.newest_block()
                if height == self.height:
                    return
                state = bytes.fromhex(self._node.request("anvil_dumpState")[2:])
                header = {"height": height, "last_used": last_used, "seal": self._seal(state, last_used, height)}
            draft.write_bytes(json.dumps(header).encode() + b"\n" + state)
            draft.replace(self._path)
            self.height = height
        except (OSError, MettleError) as error:
            log.warning("the chain's snapshot was not saved (%s); the next start replays the journal", error)
            draft.unlink(missing_ok=True)

    def _seal(self, state: bytes, last_used: int, height: int) -> str:
        """Covers the last transaction in the state, and the empty blocks after it."""
        tail = [(entry.tx_hash, entry.block_hash) for entry in self._journal.in_blocks(last_used, height)]
        return sha256(json.dumps([self._kind, tail]).encode() + state).hexdigest()
