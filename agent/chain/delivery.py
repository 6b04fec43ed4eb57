"""Sees a signed transaction through to its confirmation, whatever happens on the way."""

import logging
import time
from collections.abc import Callable
from itertools import chain, groupby, repeat
from typing import NamedTuple

from eth_account.signers.local import LocalAccount

from agent.chain.errors import NodeError, RefusedError, StuckError, UnconfirmedError
from agent.chain.messages import Block, Inclusion
from agent.chain.node import Node
from agent.chain.signing import Fees, Unsigned, in_gwei
from agent.errors import MettleError
from agent.store.journal import Entry, Journal, State

log = logging.getLogger(__name__)

_POLLS_BETWEEN_BROADCASTS = 5
_EXPECTED = ("already", "known transaction", "nonce too low", "oldnonce", "less than block base fee")
_NEVER_VALID = ("intrinsic gas", "gas limit too high", "exceeds block gas limit", "oversized", "initcode size")


class Outcome(NamedTuple):
    entry: Entry
    inclusion: Inclusion | None
    """None when it was dropped."""


def by_nonce(entries: list[Entry]) -> list[list[Entry]]:
    """Transactions that compete for one nonce, grouped, in the order in which they can be mined."""
    ordered = sorted(entries, key=lambda entry: (entry.sender, entry.nonce, entry.id))
    return [list(group) for _, group in groupby(ordered, lambda entry: (entry.sender, entry.nonce))]


class Courier:
    """Without `account` it can still deliver, but cannot replace what is stuck."""

    def __init__(self, node: Node, journal: Journal, account: LocalAccount | None = None) -> None:
        self._node = node
        self._journal = journal
        self._account = account
        self._missing_since: dict[str, float] = {}
        self._obstacle = ""

    def deliver(self, attempts: list[Entry], deadline: float, *, fresh: bool = False) -> Outcome:
        """Wait until one of these attempts at a nonce is confirmed, or none can be, and record which.

        `fresh` says that nothing has been sent yet, so that there is no use in looking for it first.
        """
        self._obstacle = "it is not mined yet"
        inclusion = self._broadcast(attempts) if fresh else None
        quiet_polls = 0 if fresh else _POLLS_BETWEEN_BROADCASTS
        poll_seconds = self._node.patience.poll_seconds
        for pause_seconds in chain((poll_seconds / 16, poll_seconds / 4), repeat(poll_seconds)):
            inclusion = inclusion or self.find(attempts, self._node.inclusion)
            if inclusion is None and self._nonce_is_spent(attempts[0]):
                inclusion = self.find(attempts, self._node.search)
                if inclusion is None and self._has_long_been_missing(attempts[0]):
                    return self._drop(attempts, "another transaction took its nonce")
            elif inclusion is None and (self._replace_if_stuck(attempts) or quiet_polls >= _POLLS_BETWEEN_BROADCASTS):
                inclusion, quiet_polls = self._broadcast(attempts), 0
            if inclusion is not None and (block := self._confirmed_block(inclusion)):
                return self._record(attempts, inclusion, block)
            if time.time() >= deadline:
                break
            self._node.pause(max(0, min(pause_seconds, deadline - time.time())))
            inclusion, quiet_polls = None, quiet_polls + 1
        error = StuckError if inclusion is None else UnconfirmedError
        raise error(f"{attempts[-1].intent} ({attempts[-1].tx_hash}) is not confirmed: {self._obstacle}")

    def find(self, attempts: list[Entry], look_up: Callable[[str], Inclusion | None]) -> Inclusion | None:
        """A receipt from a block that is no longer in the chain, which nodes do serve, is no receipt."""
        for entry in reversed(attempts):
            inclusion = look_up(entry.tx_hash)
            if inclusion is not None and self._block_of(inclusion) is not None:
                return inclusion
        return None

    def _block_of(self, inclusion: Inclusion) -> Block | None:
        if self._node.can_reorganise and inclusion.block_number > self._node.head().number:
            return None
        block = self._node.block(inclusion.block_number)
        return block if block.hash == inclusion.block_hash else None

    def _confirmed_block(self, inclusion: Inclusion) -> Block | None:
        needed = self._node.policy.confirmations
        if needed and self._node.head().number < inclusion.block_number + needed:
            self._obstacle = f"it is in block {inclusion.block_number}, with fewer than {needed} confirmations"
            return None
        return self._block_of(inclusion)

    def _nonce_is_spent(self, entry: Entry) -> bool:
        return self._node.nonce(entry.sender, self._node.confirmed().number) > entry.nonce

    def _has_long_been_missing(self, entry: Entry) -> bool:
        """A node's receipts can trail its state, and to give up on a mined transaction is to send it twice."""
        self._obstacle = "its nonce is spent, but no node has its receipt"
        since = self._missing_since.setdefault(entry.tx_hash, time.monotonic())
        return not self._node.can_reorganise or time.monotonic() - since >= self._node.policy.stuck_seconds

    def _replace_if_stuck(self, attempts: list[Entry]) -> bool:
        """Stuck is measured on the chain's clock: while no blocks are made, a higher fee buys nothing."""
        last, head, policy = attempts[-1], self._node.head(), self._node.policy
        if self._account is None or head.timestamp - (last.block_time or 0) < policy.stuck_seconds:
            return False
        stuck = Unsigned.from_raw(last.raw)
        market = Fees.offer(head.base_fee_per_gas, self._node.tip(), policy.max_fee_wei)
        fees = stuck.fees.outbid(market, policy.max_fee_wei)
        if fees is None or fees.max_fee_wei < head.base_fee_per_gas:
            self._obstacle = f"the cap of {in_gwei(policy.max_fee_wei)} (network.max_fee_gwei) allows no higher fee"
            return False
        tx_hash, raw = stuck._replace(fees=fees).sign(self._account)
        log.warning("%s is stuck; replacing it at up to %s", last.intent, in_gwei(fees.max_fee_wei))
        attempts.append(
            self._journal.add(last.intent, last.round, last.sender, last.nonce, tx_hash, raw, head.timestamp)
        )
        self._node.rotate()  # The endpoint, and not the fee, may be at fault.
        return True

    def _broadcast(self, attempts: list[Entry]) -> Inclusion | None:
        entry = attempts[-1]
        try:
            return self._node.broadcast(entry.raw)
        except RefusedError as error:
            if error.says(*_NEVER_VALID):
                self._drop(attempts, error.reason)
                raise
            if error.says("insufficient funds"):
                if len(attempts) > 1:
                    return self._broadcast(attempts[:-1])
                raise MettleError(f"{entry.sender} cannot pay for {entry.intent}; send it some gas coin") from error
            if not error.says(*_EXPECTED):
                self._note(entry, error)
                self._node.rotate()
        except NodeError as error:
            self._note(entry, error)  # It may have been taken all the same.
        return None

    def _note(self, entry: Entry, error: NodeError) -> None:
        if self._obstacle != str(error):
            log.warning("sending %s: %s", entry.intent, error)
        self._obstacle = str(error)

    def _record(self, attempts: list[Entry], inclusion: Inclusion, block: Block) -> Outcome:
        winner = next(entry for entry in attempts if entry.tx_hash == inclusion.tx_hash)
        losers = [entry._replace(state=State.DROPPED) for entry in attempts if entry is not winner]
        winner = winner._replace(
            state=State.MINED if inclusion.status else State.REVERTED,
            block_number=block.number,
            block_hash=block.hash,
            block_time=block.timestamp,
            gas_used=inclusion.gas_used,
        )
        self._journal.save(winner, *losers)
        if self._node.can_reorganise:
            log.info("%s is %s in block %d: %s", winner.intent, winner.state, block.number, winner.tx_hash)
        self._missing_since.pop(attempts[0].tx_hash, None)
        return Outcome(winner, inclusion)

    def _drop(self, attempts: list[Entry], cause: str) -> Outcome:
        log.warning("%s is dropped: %s", attempts[-1].intent, cause)
        dropped = [entry._replace(state=State.DROPPED) for entry in attempts]
        self._journal.save(*dropped)
        self._missing_since.pop(attempts[0].tx_hash, None)
        return Outcome(dropped[-1], None)
