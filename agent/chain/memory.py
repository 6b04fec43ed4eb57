"""eth-tester's chain in memory, answering the few JSON-RPC methods that Mettle asks of anvil, as anvil does."""

import json
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from eth.abc import BlockHeaderAPI, StateAPI
from eth.db.atomic import AtomicDB
from eth.db.backends.memory import MemoryDB
from eth.exceptions import HeaderNotFound, OutOfGas, Revert
from eth.vm.forks.prague import PragueVM
from eth.vm.spoof import SpoofTransaction
from eth_tester import PyEVMBackend  # type: ignore[import-untyped]
from eth_utils.exceptions import ValidationError

from agent.chain.keys import LOCAL_KEYS, local_key
from agent.settings.network import LOCAL_CHAIN_ID


class _RefusalError(Exception):
    """Its arguments are a JSON-RPC error's message and data."""


class _StillClockVM(PragueVM):
    """Lets blocks share a timestamp, as anvil and Base do."""

    @classmethod
    def validate_header(cls, header: BlockHeaderAPI, parent_header: BlockHeaderAPI) -> None:
        super().validate_header(header.copy(timestamp=header.timestamp + 1), parent_header)


class MemoryChain:
    """A `Transport`. eth-tester's own front end adds a second to each block, and searches them all for a receipt."""

    def __init__(self, start_time: int, block_gas_limit: int, balance_wei: int, kept_blocks: int) -> None:
        account = {"balance": balance_wei, "storage": {}, "code": b"", "nonce": 0}
        genesis = PyEVMBackend.generate_genesis_params({"timestamp": start_time, "gas_limit": block_gas_limit})
        self._chain = PyEVMBackend(
            {**genesis, "base_fee_per_gas": 0},
            {_bytes(local_key(index).address): account for index in range(len(LOCAL_KEYS))},
            ((0, _StillClockVM),),
        ).chain
        type(self._chain).chain_id = LOCAL_CHAIN_ID  # The class is this chain's own.
        self._kept_blocks = kept_blocks
        self._receipts: dict[str, dict[str, Any]] = {}
        self._lock = threading.Lock()
        self._methods: dict[str, Callable[..., object]] = {
            "eth_chainId": lambda: LOCAL_CHAIN_ID,
            "eth_getBlockByNumber": self._block,
            "eth_getCode": lambda address, tag: self._state(tag).get_code(_bytes(address)),
            "eth_getBalance": lambda address, tag: self._state(tag).get_balance(_bytes(address)),
            "eth_getTransactionCount": lambda address, tag: self._state(tag).get_nonce(_bytes(address)),
            "eth_call": self._call,
            "eth_sendRawTransactionSync": self._transact,
            "eth_getTransactionReceipt": self._receipts.get,
            "eth_getLogs": self._logs,
            "evm_mine": self._mine,
            "evm_setNextBlockTimestamp": self._set_time,
            "anvil_dumpState": self._dump,
            "anvil_loadState": self._load,
        }

    def __call__(self, method: str, params: Sequence[Any]) -> object:
        with self._lock:
            try:
                return {"result": self._methods[method](*params)}
            except _RefusalError as refusal:
                return {"error": dict(zip(("message", "data"), refusal.args, strict=False))}

    def _header(self, tag: str) -> Any:
        if tag == "latest":
            return self._chain.get_canonical_head()
        try:
            return self._chain.get_canonical_block_header_by_number(int(tag, 16))
        except HeaderNotFound:
            raise _RefusalError("header not found") from None

    def _state(self, tag: str) -> StateAPI:
        header = self._header(tag)
        context = self._chain.get_vm(header).chain_context
        hashes = _StillClockVM.get_prev_hashes(header.parent_hash, self._chain.chaindb)
        return _StillClockVM.build_state(self._chain.chaindb.db, header, context, hashes or ())

    def _block(self, tag: str, _with_transactions: bool) -> dict[str, Any]:
        header = self._header(tag)
        return {
            "number": header.block_number,
            "hash": f"0x{header.hash.hex()}",
            "timestamp": header.timestamp,
            "gasLimit": header.gas_limit,
        }

    def _call(self, message: dict[str, str], tag: str) -> bytes:
        state, sender = self._state(tag), _bytes(message.get("from", "0x" + "00" * 20))
        transaction = _StillClockVM.create_unsigned_transaction(
            nonce=state.get_nonce(sender),
            gas_price=0,
            gas=int(message["gas"], 16) if "gas" in message else state.gas_limit,
            to=_bytes(message.get("to", "0x")),
            value=0,
            data=_bytes(message["data"]),
        )
        try:
            computation = state.apply_transaction(SpoofTransaction(transaction, from_=sender))  # type: ignore[arg-type]
        except ValidationError as error:
            raise _RefusalError(str(error)) from None
        if computation.is_success:
            return computation.output
        if isinstance(computation.error, OutOfGas):
            raise _RefusalError("out of gas")
        data = computation.output if isinstance(computation.error, Revert) else b""
        raise _RefusalError("execution reverted", f"0x{data.hex()}")

    def _transact(self, raw: str) -> dict[str, Any]:
        transaction = _StillClockVM.get_transaction_builder().decode(_bytes(raw))
        self._set_time(self._header("latest").timestamp)
        try:
            _, receipt, computation = self._chain.apply_transaction(transaction)
        except ValidationError as error:
            raise _RefusalError(str(error)) from None
        header = self._chain.mine_block().header
        tx_hash = f"0x{transaction.hash.hex()}"
        place = {"transactionHash": tx_hash, "blockNumber": header.block_number, "blockHash": f"0x{header.hash.hex()}"}
        logs = [
            {
                **place,
                "logIndex": index,
                "address": f"0x{log.address.hex()}",
                "topics": [f"0x{topic:064x}" for topic in log.topics],
                "data": f"0x{log.data.hex()}",
            }
            for index, log in enumerate(receipt.logs)
        ]
        status = int(computation.is_success)
        self._receipts[tx_hash] = {**place, "status": status, "gasUsed": receipt.gas_used, "logs": logs}
        if len(self._receipts) > self._kept_blocks:
            del self._receipts[next(iter(self._receipts))]
        return self._receipts[tx_hash]

    def _mine(self, timestamp: int) -> None:
        self._set_time(timestamp)
        self._chain.mine_block()

    def _set_time(self, timestamp: int) -> None:
        self._chain.header = self._chain.header.copy(timestamp=timestamp)

    def _dump(self) -> str:
        rows = {key.hex(): value.hex() for key, value in self._chain.chaindb.db.wrapped_db.kv_store.items()}
        return f"0x{zlib.compress(json.dumps([rows, self._receipts]).encode(), level=1).hex()}"

    def _load(self, state: str) -> None:
        rows, self._receipts = json.loads(zlib.decompress(_bytes(state)))
        memory = MemoryDB({bytes.fromhex(key): bytes.fromhex(value) for key, value in rows.items()})
        self._chain = type(self._chain)(AtomicDB(memory))

    def _logs(self, query: dict[str, Any]) -> list[dict[str, Any]]:
        blocks = range(int(query["fromBlock"], 16), int(query["toBlock"], 16) + 1)
        return [
            log
            for receipt in self._receipts.values()
            if receipt["blockNumber"] in blocks
            for log in receipt["logs"]
            if _matches(log["address"], query["address"])
            and len(log["topics"]) >= len(query["topics"])
            and all(map(_matches, log["topics"], query["topics"]))
        ]


def _matches(value: str, wanted: str | Sequence[str] | None) -> bool:
    return not wanted or value in map(str.lower, [wanted] if isinstance(wanted, str) else wanted)


def _bytes(text: str) -> Any:
    return bytes.fromhex(text[2:])
