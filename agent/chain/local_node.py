"""The node of a chain that Mettle runs itself: gas is free, mining is instant, and the clock moves only when told."""

import fcntl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, TypeVar

from pydantic import TypeAdapter

from agent.chain.delivery import Courier, by_nonce
from agent.chain.endpoint import Endpoint
from agent.chain.errors import NodeError
from agent.chain.messages import Block, Inclusion, Log
from agent.chain.node import Node, Patience, Topic
from agent.settings.network import NetworkSettings
from agent.store.journal import Journal
from agent.units import MINUTE

T = TypeVar("T")

KEPT_BLOCKS = 64
"""How far back receipts and events go."""
_LONGEST_BLOCK_SECONDS = 60
_INCLUSION = TypeAdapter(Inclusion)


class LocalNode(Node):
    """Processes that share the chain change it in turns, so the journal's order is the chain's."""

    can_reorganise = False

    def __init__(self, endpoint: Endpoint, journal: Journal, turn_file: IO[str]) -> None:
        super().__init__([endpoint], NetworkSettings(), Patience(pauses_seconds=(0,), poll_seconds=0.05))
        self.follows_wall_clock = False
        self._journal = journal
        self._turn_file = turn_file
        self._turn_lock = threading.RLock()
        self._in_turn = False

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._turn_lock:
            if self._in_turn:
                yield
                return
            try:
                self._in_turn = True
                fcntl.flock(self._turn_file, fcntl.LOCK_EX)
                self._finish_interrupted()
                if self.follows_wall_clock:
                    self.move_clock(int(time.time()))
                yield
            finally:
                self._in_turn = False
                fcntl.flock(self._turn_file, fcntl.LOCK_UN)

    def move_clock(self, timestamp: int) -> None:
        """Mine a block at this time, if it is later than the chain's. The caller has the turn."""
        if super().head().timestamp < timestamp:
            self.request("evm_mine", timestamp)

    def head(self) -> Block:
        head = super().head()
        # Live boundaries fall on the minute, so a read needs no finer clock. Each block is mined again after a kill.
        if not self.follows_wall_clock or head.timestamp // MINUTE >= time.time() // MINUTE:
            return head
        with self.turn():
            return super().head()

    def logs(
        self, address: str | Sequence[str], topics: Sequence[Topic], first_block: int, last_block: int
    ) -> Iterator[Log]:
        with self.turn():
            # anvil would answer with the events that it still has, as if there had been no others.
            if max(first_block, 1) <= self.head().number - KEPT_BLOCKS:
                raise NodeError(f"the local chain keeps the events of its last {KEPT_BLOCKS} blocks only")
            return iter(list(super().logs(address, topics, first_block, last_block)))

    def tip(self) -> int:
        return 0

    def broadcast(self, raw: bytes) -> Inclusion:
        return self._read(_INCLUSION, "eth_sendRawTransactionSync", f"0x{raw.hex()}")

    def _finish_interrupted(self) -> None:
        """Whoever had the last turn may have died in it. Its transaction comes first, at the time it was signed."""
        for attempts in by_nonce(self._journal.pending()):
            self.move_clock(attempts[0].block_time or 0)
            Courier(self, self._journal).deliver(attempts, time.time() + _LONGEST_BLOCK_SECONDS)

    def _measure(self, message: dict[str, str], block: int, cap: int) -> int:
        self._simulate(message, block)
        return cap

    def _read_state(self, answer: TypeAdapter[T], method: str, subject: object, block: int | None) -> T:
        if block is None and not self.follows_wall_clock:
            return self._read(answer, method, subject, "latest")
        return super()._read_state(answer, method, subject, block)
