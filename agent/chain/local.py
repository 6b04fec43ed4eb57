"""The chain that Mettle starts itself, rebuilt from the journal each time."""

import fcntl
import time as wall
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from agent.chain.anvil import VARIABLE, anvil_endpoint, find_anvil, run_anvil
from agent.chain.endpoint import Endpoint
from agent.chain.errors import RefusedError
from agent.chain.local_node import KEPT_BLOCKS, LocalNode
from agent.chain.snapshot import Snapshot, saved_height
from agent.errors import MettleError
from agent.settings.network import LOCAL_CHAIN_ID
from agent.store.journal import Entry, Journal, State
from agent.units import WAD

ANVIL, ETH_TESTER = "anvil", "eth-tester"
_BLOCK_GAS_LIMIT = 60_000_000
_BALANCE_ETHER = 1_000_000
_KEPT_STATES = 8
_LONG_REPLAY_BLOCKS = 200
_POLL_SECONDS = 0.05
# EIP-2935's contract gains a storage slot with each block, and anvil's time for a block grows with all storage.
_BLOCK_HASH_HISTORY = "0x0000F90827F1C53a10cb7A02335B175320002935"


@dataclass(frozen=True)
class LocalChain:
    node: LocalNode
    kind: str
    url: str | None
    """Where anvil listens."""
    attached: bool
    """Whether another process runs the chain and owns its clock."""

    def advance_to(self, time: int) -> None:
        """Return once the chain's clock has reached `time`: by moving it if it is virtual and ours, or by waiting."""
        if self.node.follows_wall_clock:
            while (seconds := time - wall.time()) > 0:
                wall.sleep(seconds)
        elif self.attached:
            while self.node.head().timestamp < time:
                wall.sleep(_POLL_SECONDS)
        else:
            with self.node.turn():
                self.node.move_clock(time)


@contextmanager
def local_chain(
    directory: Path, journal: Journal, start_time: int, *, virtual: bool, port: int = 0, plays: bool = True
) -> Iterator[LocalChain]:
    """Start the journal's chain, or attach to it if another process has. A caller that `plays` mines many blocks."""
    with ExitStack() as stack:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            gate, holder, turn = (
                stack.enter_context((directory / f"{name}.lock").open("a+")) for name in ("gate", "holder", "turn")
            )
        except OSError as error:
            raise MettleError(f"cannot keep the local chain in {directory}: {error.strerror}") from error
        # Whoever passes the gate finds the chain either free or ready, never half built.
        fcntl.flock(gate, fcntl.LOCK_EX)
        if _try_lock(holder):
            snapshot = directory / "snapshot"
            forked = plays or journal.newest_block() - saved_height(snapshot) > _LONG_REPLAY_BLOCKS
            chain = stack.enter_context(_start(journal, start_time, port, turn, forked=forked))
            stack.enter_context(_rebuilt(chain, journal, snapshot))
            _publish(holder, chain.url)
            stack.callback(fcntl.flock, gate, fcntl.LOCK_EX)  # Nor half stopped.
        else:
            chain = _attach(holder, journal, turn)
        fcntl.flock(gate, fcntl.LOCK_UN)
        chain.node.follows_wall_clock = not virtual
        yield chain


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _publish(holder: IO[str], url: str | None) -> None:
    try:
        holder.truncate(0)
        Path(holder.name).write_text(url or "")
    except OSError as error:
        raise MettleError(f"cannot write {holder.name}: {error.strerror}") from error


def _attach(holder: IO[str], journal: Journal, turn: IO[str]) -> LocalChain:
    url = Path(holder.name).read_text()
    if not url:
        raise MettleError(
            "another process holds this battle's chain in its memory (eth-tester), where it cannot be shared; "
            f"stop that process, or run both with anvil (see {VARIABLE})"
        )
    return LocalChain(LocalNode(anvil_endpoint(url), journal, turn), ANVIL, url, attached=True)


@contextmanager
def _start(journal: Journal, start_time: int, port: int, turn: IO[str], *, forked: bool) -> Iterator[LocalChain]:
    binary = find_anvil()
    if binary is None:
        if port:
            raise MettleError(f"only anvil can listen on a port, and it was not found or {VARIABLE} is none")
        from agent.chain.memory import MemoryChain  # py-evm is slow to import.

        memory = MemoryChain(start_time, _BLOCK_GAS_LIMIT, _BALANCE_ETHER * WAD, KEPT_BLOCKS)
        yield LocalChain(LocalNode(Endpoint("the local chain", memory), journal, turn), ETH_TESTER, None, False)
        return
    with ExitStack() as stack:
        options = _anvil_options(start_time)
        if forked:
            # Only a fork does not hash its whole state for each block. It is the slower at reading a loaded state.
            empty = stack.enter_context(run_anvil(binary, options))
            options += ["--fork-url", empty, "--no-storage-caching", "--no-rate-limit"]
        url = stack.enter_context(run_anvil(binary, options, port))
        node = LocalNode(anvil_endpoint(url), journal, turn)
        node.request("anvil_setLoggingEnabled", False)
        node.request("anvil_setBlockTimestampInterval", 0)
        node.request("anvil_setCode", _BLOCK_HASH_HISTORY, "0x")
        yield LocalChain(node, ANVIL, url, attached=False)


@contextmanager
def _rebuilt(chain: LocalChain, journal: Journal, path: Path) -> Iterator[None]:
    snapshot = Snapshot(path, chain.kind, chain.node, journal)
    snapshot.restore()
    _replay(chain.node, journal)
    with chain.node.turn():  # Taking a turn finishes the transaction that a kill cut short.
        if chain.node.head().number - snapshot.height > _LONG_REPLAY_BLOCKS:
            snapshot.save()
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        # In memory, the interrupt may have come in the middle of a block.
        if chain.kind == ANVIL:
            snapshot.save()
        raise
    snapshot.save()


def _anvil_options(start_time: int) -> list[str]:
    options = {
        "--chain-id": LOCAL_CHAIN_ID,
        "--hardfork": "prague",  # The newest that py-evm has, so that gas is the same on both kinds.
        "--timestamp": start_time,
        "--balance": _BALANCE_ETHER,
        "--gas-limit": _BLOCK_GAS_LIMIT,
        "--base-fee": 0,
        "--gas-price": 0,
        "--prune-history": _KEPT_STATES,
        "--transaction-block-keeper": KEPT_BLOCKS + 1,
    }
    pairs = (str(word) for option in options.items() for word in option)
    return [*pairs, "--disable-min-priority-fee", "--no-request-size-limit"]


def _replay(node: LocalNode, journal: Journal) -> None:
    """Mine again what the chain lacks, each transaction in a block of its old number and time."""
    number = node.head().number
    for entry in journal.in_blocks(number + 1, journal.newest_block()):
        assert entry.block_number is not None
        # Only empty blocks move the clock, so there is a gap wherever it has to move.
        for _ in range(number + 1, entry.block_number):
            node.request("evm_mine", entry.block_time)
        _mine_again(node, entry)
        number = entry.block_number


def _mine_again(node: LocalNode, entry: Entry) -> None:
    try:
        again = node.broadcast(entry.raw)
    except RefusedError as error:
        difference = error.reason
    else:
        was = (entry.block_number, entry.state == State.MINED, entry.gas_used)
        now = (again.block_number, bool(again.status), again.gas_used)
        if now == was:
            return
        difference = f"block, success and gas were {was} and are now {now}"
    raise MettleError(
        f"the local chain cannot be rebuilt: {entry.intent} does not repeat ({difference}); "
        "the journal was edited, or the chain was sent a transaction from outside Mettle"
    )
