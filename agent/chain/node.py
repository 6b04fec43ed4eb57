"""A chain, read through one or more endpoints that may fail, lag or belong to another chain."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from agent.chain.abi import Abi, explain_revert
from agent.chain.endpoint import Endpoint, SlowError, UnavailableError, UnfitError
from agent.chain.errors import NodeError, RefusedError, RevertError, TooMuchGasError
from agent.chain.messages import Block, Data, Inclusion, Log, Quantity
from agent.errors import MettleError
from agent.settings.network import NetworkSettings, Policy

__all__ = ["Block", "Log", "Node", "NodeError", "RevertError", "connect"]

log = logging.getLogger(__name__)
T = TypeVar("T")
Topic = bytes | Sequence[bytes] | None

MAX_TRANSACTION_GAS = 2**24
"""EIP-7825."""
_AMPLE_GAS = 10**9
_WIDEST_LOG_QUERY = 10_000
_PAGES_BEFORE_WIDENING = 16
_OUT_OF_GAS = ("out of gas", "outofgas", "gas required exceeds", "intrinsic gas", "floor data gas")
_HEX = re.compile(r"0x(?:[0-9a-fA-F]{2})*")

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)

_QUANTITY: TypeAdapter[int] = TypeAdapter(Quantity)
_DATA: TypeAdapter[bytes] = TypeAdapter(Data)
_BLOCK: TypeAdapter[Block | None] = TypeAdapter(Block | None)
_INCLUSION: TypeAdapter[Inclusion | None] = TypeAdapter(Inclusion | None)
_LOGS = TypeAdapter(list[Log])


class Patience(NamedTuple):
    timeout_seconds: float = 10
    pauses_seconds: tuple[float, ...] = (0.25, 0.5, 1, 2, 4, 8)
    """Between one pass over the endpoints and the next."""
    longest_pause_seconds: float = 30
    """However long an endpoint asks us to stay away."""
    poll_seconds: float = 1
    """Between looks at a transaction that is not confirmed yet. The first two come sooner."""
    stale_seconds: float = 15
    """How old an endpoint's newest block may be before another is asked for a newer one."""


class Node:
    can_reorganise = True

    def __init__(
        self, endpoints: Sequence[Endpoint], settings: NetworkSettings, patience: Patience | None = None
    ) -> None:
        self.errors: list[Abi] = []
        """The interfaces in which a revert's name is looked up."""
        self.seconds_waited = 0.0
        self.patience = patience or Patience()
        self._endpoints = list(endpoints)
        self._newest_seen = 0
        self._advanced_at, self._compared_at = time.monotonic(), -math.inf
        self._log_span = _WIDEST_LOG_QUERY
        self._full_pages = 0
        self._expected_chain_id = settings.chain_id
        self.chain_id = self._ask(self._check_chain)
        self.policy: Policy = settings.policy(self.chain_id)

    def head(self) -> Block:
        head, now, limit = self._ask(self._head_of), time.monotonic(), self.patience.stale_seconds
        age_seconds = max(now - self._advanced_at, time.time() - head.timestamp)
        if len(self._endpoints) > 1 and age_seconds > limit and now - self._compared_at > limit:
            # A node that has stalled answers as well as ever. Only another can show that the chain has gone on.
            self._compared_at = now
            self.rotate()
            return self._ask(self._head_of)
        return head

    def confirmed(self) -> Block:
        """The newest block whose contents count."""
        head = self.head()
        return self.block(max(0, head.number - self.policy.confirmations)) if self.policy.confirmations else head

    def block(self, number: int) -> Block:
        return self._ask(partial(self._block_of, hex(number)))

    def call(self, to: str | None, data: bytes, *, sender: str | None = None, block: int | None = None) -> bytes:
        return self._simulate(_message(sender, to, data), block)

    def code(self, address: str, block: int | None = None) -> bytes:
        return self._read_state(_DATA, "eth_getCode", address, block)

    def balance(self, address: str) -> int:
        return self._read_state(_QUANTITY, "eth_getBalance", address, None)

    def nonce(self, address: str, block: int | None = None) -> int:
        """How many of this address's transactions are mined."""
        return self._read_state(_QUANTITY, "eth_getTransactionCount", address, block)

    def logs(
        self, address: str | Sequence[str], topics: Sequence[Topic], first_block: int, last_block: int
    ) -> Iterator[Log]:
        """Each matching event in these blocks, once and in order.

        A block's events are fetched together, so after a failure the caller resumes from the block that follows
        the last event that it was given.
        """
        query = {"address": address, "topics": [_topic(topic) for topic in topics]}
        while first_block <= last_block:
            end, page = self._page_of_logs(query, first_block, last_block)
            by_position = {(event.block_number, event.log_index): event for event in page if not event.removed}
            yield from (by_position[at] for at in sorted(by_position) if first_block <= at[0] <= end)
            first_block = end + 1

    def gas_limit(self, sender: str, to: str | None, data: bytes, head: Block) -> int:
        """Simulate a transaction, and give a limit with room for the state to move before it is mined."""
        cap = min(MAX_TRANSACTION_GAS, head.gas_limit)
        message = _message(sender, to, data)
        try:
            return self._measure({**message, "gas": hex(cap)}, head.number, cap)
        except RevertError as error:
            if not self._is_for_want_of_gas(error, message, head.number):
                raise
            cause: MettleError = error
        except RefusedError as error:
            if not error.says(*_OUT_OF_GAS):
                raise
            cause = error
        raise TooMuchGasError(f"the call needs more than the {cap:,} gas that one transaction may use") from cause

    def tip(self) -> int:
        """The priority fee that the node suggests, in wei a unit of gas."""
        return self._read(_QUANTITY, "eth_maxPriorityFeePerGas")

    def broadcast(self, raw: bytes) -> Inclusion | None:
        """Hand over a signed transaction. Only a chain that mines it on the spot has anything to give back."""
        self.request("eth_sendRawTransaction", f"0x{raw.hex()}")
        return None

    def inclusion(self, tx_hash: str) -> Inclusion | None:
        """None is no proof that it is not mined: the endpoint may be behind, or may have forgotten it."""
        return self._read(_INCLUSION, "eth_getTransactionReceipt", tx_hash)

    def search(self, tx_hash: str) -> Inclusion | None:
        """Like `inclusion`, from every endpoint that answers."""
        for _ in self._endpoints:
            if inclusion := self.inclusion(tx_hash):
                return inclusion
            self.rotate()
        return None

    def request(self, method: str, *params: Any) -> Any:
        return self._ask(lambda endpoint: endpoint.ask(method, *params))

    def turn(self) -> AbstractContextManager[None]:
        """Keep a local chain from changing, except by this thread. A public chain waits for nobody."""
        return nullcontext()

    @contextmanager
    def until(self, deadline: float) -> Iterator[float]:
        """Start no retry after this Unix time, or after an earlier one that is in force. Yields whichever holds."""
        token = _deadline.set(min(deadline, _deadline.get()))
        try:
            yield _deadline.get()
        finally:
            _deadline.reset(token)

    def rotate(self) -> None:
        """Prefer the next endpoint from now on."""
        self._endpoints = self._endpoints[1:] + self._endpoints[:1]

    def pause(self, seconds: float) -> None:
        with self._waiting():
            time.sleep(seconds)

    def _simulate(self, message: dict[str, str], block: int | None) -> bytes:
        return self._execute(_DATA, "eth_call", message, block)

    def _measure(self, message: dict[str, str], block: int, cap: int) -> int:
        # Some nodes leave a revert's data out of a failed estimate, so the call comes first.
        self._simulate(message, block)
        estimate = self._execute(_QUANTITY, "eth_estimateGas", message, block)
        return min(cap, estimate * 13 // 10 + 50_000)

    def _is_for_want_of_gas(self, revert: RevertError, message: dict[str, str], block: int) -> bool:
        """An inner call that runs out of gas looks like any other revert, until it is given more."""
        try:
            self._simulate({**message, "gas": hex(_AMPLE_GAS)}, block)
        except RevertError as other:
            return other.data != revert.data
        except RefusedError as error:
            return error.says("out of gas", "outofgas")
        return True

    def _execute(self, answer: TypeAdapter[T], method: str, message: dict[str, str], block: int | None) -> T:
        try:
            return self._read_state(answer, method, message, block)
        except RefusedError as error:
            if not error.says("revert", "invalid opcode", "invalidfeopcode"):
                raise
            found = _HEX.search(str(error.data))  # Hosts wrap it in an object or in words.
            data = bytes.fromhex(found[0][2:]) if found else b""
            raise RevertError(explain_revert(data, self.errors), data) from None

    def _read_state(self, answer: TypeAdapter[T], method: str, subject: object, block: int | None) -> T:
        # Asked for "latest", a node that lags answers from the past. Asked for a number, it has to own up.
        return self._read(answer, method, subject, hex(self.head().number if block is None else block))

    def _read(self, answer: TypeAdapter[T], method: str, *params: Any) -> T:
        return self._ask(lambda endpoint: answer.validate_python(endpoint.ask(method, *params)))

    def _block_of(self, tag: str, endpoint: Endpoint) -> Block:
        block = _BLOCK.validate_python(endpoint.ask("eth_getBlockByNumber", tag, False))
        if block is None:
            raise UnavailableError("it does not have the block")
        return block

    def _head_of(self, endpoint: Endpoint) -> Block:
        head = self._block_of("latest", endpoint)
        endpoint.height = head.number
        if head.number < self._newest_seen:
            raise UnavailableError(f"it lags at block {head.number}, and block {self._newest_seen} has been seen")
        if head.number > self._newest_seen:
            self._newest_seen, self._advanced_at = head.number, time.monotonic()
        return head

    def _page_of_logs(self, query: dict[str, Any], first: int, last: int) -> tuple[int, list[Log]]:
        """The events of as many blocks as the node will search, and the last of those blocks."""
        while True:
            span = min(self._log_span, last - first + 1)
            try:
                page = self._ask(partial(self._logs_of, query, first, first + span - 1))
            except RefusedError:
                if span == 1:
                    raise
                self._log_span, self._full_pages = span // 2, 0
                continue
            # One crowded stretch, or one strict endpoint, must not slow every later query.
            if span == self._log_span:
                self._full_pages += 1
                if self._full_pages % _PAGES_BEFORE_WIDENING == 0:
                    self._log_span = min(2 * span, _WIDEST_LOG_QUERY)
            return first + span - 1, page

    def _logs_of(self, query: dict[str, Any], first: int, last: int, endpoint: Endpoint) -> list[Log]:
        # A node reports no events, and no error, for blocks that it has not got.
        if endpoint.height < last and self._head_of(endpoint).number < last:
            raise UnavailableError(f"it has not reached block {last}")
        try:
            page = endpoint.ask("eth_getLogs", {**query, "fromBlock": hex(first), "toBlock": hex(last)})
        except SlowError as error:
            if first == last:
                raise
            endpoint.height = 0  # So that it has to show that it is alive before it is given a narrower query.
            raise RefusedError(f"{endpoint.label}: {error}", str(error)) from None
        return _LOGS.validate_python(page)

    def _check_chain(self, endpoint: Endpoint) -> int:
        if endpoint.chain_id is None:
            try:
                endpoint.chain_id = _QUANTITY.validate_python(endpoint.ask("eth_chainId"))
            except RefusedError as error:
                raise UnfitError(error.reason) from None
        if self._expected_chain_id is None:
            self._expected_chain_id = endpoint.chain_id
        if endpoint.chain_id != self._expected_chain_id:
            raise UnfitError(f"it is on chain {endpoint.chain_id}, not {self._expected_chain_id}")
        return endpoint.chain_id

    def _ask(self, question: Callable[[Endpoint], T]) -> T:
        """Put a question to each endpoint in turn, then again after a pause. The one that answers stays first."""
        pauses = iter(self.patience.pauses_seconds)
        with self._waiting():
            while True:
                failures: dict[Endpoint, UnavailableError] = {}
                for endpoint in self._endpoints:
                    try:
                        self._check_chain(endpoint)
                        return question(endpoint)
                    except ValidationError:
                        failures[endpoint] = UnavailableError("its answer is malformed")
                    except UnavailableError as error:
                        failures[endpoint] = error
                    log.info("%s failed: %s", endpoint.label, failures[endpoint])
                    self.rotate()
                waits = [error.retry_after_seconds for error in failures.values() if not isinstance(error, UnfitError)]
                pause = next(pauses, None)
                seconds_left = _deadline.get() - time.time()
                if pause is None or not waits or seconds_left <= 0:
                    causes = "; ".join(f"{endpoint.label} failed ({error})" for endpoint, error in failures.items())
                    raise NodeError(f"no node is usable: {causes}" if len(failures) > 1 else causes)
                time.sleep(min(max(pause, min(waits)), self.patience.longest_pause_seconds, seconds_left))

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds_waited += time.perf_counter() - started


def connect(settings: NetworkSettings, patience: Patience | None = None) -> Node:
    """The chain at the settings' URLs. For the chain that Mettle starts itself, see `local_chain`."""
    from agent.chain.hosted import hosted_endpoint  # web3 is slow to import.

    urls = settings.urls()
    if not urls:
        raise MettleError("this needs a network: give --network a name or an RPC URL")
    patience = patience or Patience()
    return Node([hosted_endpoint(url, patience.timeout_seconds) for url in urls], settings, patience)


def _message(sender: str | None, to: str | None, data: bytes) -> dict[str, str]:
    fields = {"from": sender, "to": to, "data": f"0x{data.hex()}"}
    return {name: value for name, value in fields.items() if value is not None}


def _topic(topic: Topic) -> object:
    if isinstance(topic, bytes):
        return f"0x{topic.hex()}"
    return None if topic is None else [_topic(choice) for choice in topic]
