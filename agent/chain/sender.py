"""Sends each intent exactly once."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from eth_account.signers.local import LocalAccount

from agent.addresses import created_address
from agent.chain.abi import checksum
from agent.chain.delivery import Courier, Outcome, by_nonce
from agent.chain.errors import NodeError, RevertError, StuckError, TooMuchGasError
from agent.chain.messages import Block, Log
from agent.chain.node import Node
from agent.chain.signing import Fees, Unsigned, in_gwei
from agent.errors import MettleError
from agent.store.journal import Entry, Journal, State
from agent.units import MINUTE, WAD

__all__ = ["Receipt", "Sender", "StuckError", "TooMuchGasError"]

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 10 * MINUTE
_RECHECKED_TRANSACTIONS = 256
_RECHECKED_BLOCKS = 10_000
_key_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class Receipt(NamedTuple):
    tx_hash: str
    block_number: int
    block_time: int
    gas_used: int
    contract_address: str | None
    logs: tuple[Log, ...] | None
    """None for an intent mined so long ago that the node has forgotten its receipt."""


class Sender:
    """The owner of one key's nonce. It has one nonce in flight at a time, and intents are its key's own."""

    def __init__(self, node: Node, journal: Journal, account: LocalAccount) -> None:
        self.address: str = account.address
        self._node = node
        self._journal = journal
        self._account = account
        self._courier = Courier(node, journal, account)

    def send(self, intent: str, round_: int, to: str | None, data: bytes, *, deadline: float | None = None) -> Receipt:
        """Make this call, or deploy `data` when `to` is None, unless the journal shows that it has been done.

        Waits until `deadline` (Unix time; ten minutes by default), then raises `StuckError`.
        """
        with self._owning_the_nonce(deadline) as deadline:
            while True:
                # The nonce is read before the journal. If another process sends this intent meanwhile, either the
                # journal shows it or both use one nonce.
                head = self._node.head()
                nonce = self._node.nonce(self.address, head.number)
                self._undo_reorganised(head, nonce)
                if outcomes := self._finish_pending(deadline):
                    for outcome in outcomes:
                        if outcome.entry.intent == intent:
                            return self._receipt(outcome, to, data)
                elif earlier := self._done_before(intent, deadline):
                    return self._receipt(earlier, to, data)
                elif entry := self._sign(intent, round_, to, data, head, nonce):
                    return self._receipt(self._deliver([entry], deadline, fresh=True), to, data)
                else:
                    self._wait_for_lower_fees(intent, head, deadline)

    def recover(self, *, deadline: float | None = None) -> None:
        """Send again what a reorganisation undid, and finish or drop whatever this key left pending."""
        with self._owning_the_nonce(deadline) as deadline:
            head = self._node.head()
            self._undo_reorganised(head, self._node.nonce(self.address, head.number))
            self._finish_pending(deadline)

    @contextmanager
    def _owning_the_nonce(self, deadline: float | None) -> Iterator[float]:
        deadline = time.time() + _LONGEST_WAIT_SECONDS if deadline is None else deadline
        with self._node.turn(), _key_locks[self.address], self._node.until(deadline) as in_force:
            yield in_force

    @cached_property
    def _recent(self) -> deque[Entry]:
        return deque(self._journal.newest_in_blocks(self.address, _RECHECKED_TRANSACTIONS), _RECHECKED_TRANSACTIONS)

    def _undo_reorganised(self, head: Block, nonce: int) -> None:
        """Newest first: a block that is still in the chain vouches for all before it."""
        if not self._node.can_reorganise:
            return
        while self._recent and not self._still_stands(self._recent[-1], head, nonce):
            undone = self._recent[-1]
            log.warning("a reorganisation undid %s, which was in block %s", undone.intent, undone.block_number)
            # An attempt that lost the nonce the first time may win it now.
            rivals = [one for one in self._journal.of_intent(self.address, undone.intent) if one.nonce == undone.nonce]
            self._journal.save(*(_pending_again(one, head) for one in rivals))
            self._recent.pop()

    def _still_stands(self, entry: Entry, head: Block, nonce: int) -> bool:
        number = entry.block_number or 0
        if entry.nonce >= nonce or number > head.number:
            return False
        return head.number - number > _RECHECKED_BLOCKS or self._node.block(number).hash == entry.block_hash

    def _finish_pending(self, deadline: float) -> list[Outcome]:
        pending = [entry for entry in self._journal.pending() if entry.sender == self.address]
        return [self._deliver(attempts, deadline) for attempts in by_nonce(pending)]

    def _deliver(self, attempts: list[Entry], deadline: float, *, fresh: bool = False) -> Outcome:
        try:
            outcome = self._courier.deliver(attempts, deadline, fresh=fresh)
        except NodeError as error:
            if time.time() < deadline or not self._node.can_reorganise:
                raise
            raise StuckError(f"{attempts[-1].intent} ({attempts[-1].tx_hash}) is not confirmed: {error}") from error
        if outcome.inclusion is not None and self._node.can_reorganise:
            self._recent.append(outcome.entry)
        return outcome

    def _done_before(self, intent: str, deadline: float) -> Outcome | None:
        for attempts in by_nonce(self._journal.of_intent(self.address, intent)):
            if mined := next((one for one in attempts if one.state == State.MINED), None):
                return Outcome(mined, self._node.inclusion(mined.tx_hash))
            # What was given up for lost gets a last look before it is signed anew.
            if all(one.state == State.DROPPED for one in attempts) and self._courier.find(attempts, self._node.search):
                return self._deliver(attempts, deadline)
        return None

    def _sign(self, intent: str, round_: int, to: str | None, data: bytes, head: Block, nonce: int) -> Entry | None:
        """Simulate, sign and save. None when the base fee is above the cap."""
        gas = self._node.gas_limit(self.address, to, data, head)
        cap_wei = self._node.policy.max_fee_wei
        if head.base_fee_per_gas > cap_wei:
            return None
        fees = Fees.offer(head.base_fee_per_gas, self._node.tip(), cap_wei)
        cost_wei = gas * fees.max_fee_wei
        if cost_wei and (balance_wei := self._node.balance(self.address)) < cost_wei:
            raise MettleError(
                f"{self.address} cannot pay for {intent}: it has {balance_wei / WAD:.6g} of the gas coin "
                f"and needs up to {cost_wei / WAD:.6g}"
            )
        tx_hash, raw = Unsigned(self._node.chain_id, nonce, to, data, gas, fees).sign(self._account)
        return self._journal.add(intent, round_, self.address, nonce, tx_hash, raw, head.timestamp)

    def _wait_for_lower_fees(self, intent: str, head: Block, deadline: float) -> None:
        cap_wei = self._node.policy.max_fee_wei
        log.warning("%s waits for the base fee to fall to the cap of %s", intent, in_gwei(cap_wei))
        while head.base_fee_per_gas > cap_wei:
            if time.time() >= deadline:
                raise StuckError(
                    f"{intent} was not sent: the base fee is {in_gwei(head.base_fee_per_gas)}, "
                    f"above the cap of {in_gwei(cap_wei)} (network.max_fee_gwei)"
                )
            self._node.pause(self._node.patience.poll_seconds)
            head = self._node.head()

    def _receipt(self, outcome: Outcome, to: str | None, data: bytes) -> Receipt:
        entry, inclusion = outcome
        if entry.state == State.DROPPED:
            raise MettleError(
                f"{entry.intent} was dropped: nonce {entry.nonce} of {self.address} went to another transaction; "
                "no other program may use this key"
            )
        if entry.state == State.REVERTED:
            # A receipt holds no reason, but the same call is likely to fail the same way now.
            self._node.call(to, data, sender=self.address)
            raise RevertError(f"{entry.tx_hash} ran out of gas, or met a state that has changed since")
        assert entry.block_number is not None and entry.block_time is not None and entry.gas_used is not None
        created = None if to else checksum(created_address(self.address, entry.nonce))
        logs = inclusion.logs if inclusion else None
        return Receipt(entry.tx_hash, entry.block_number, entry.block_time, entry.gas_used, created, logs)


def _pending_again(entry: Entry, head: Block) -> Entry:
    return entry._replace(
        state=State.PENDING, block_number=None, block_hash=None, block_time=head.timestamp, gas_used=None
    )
