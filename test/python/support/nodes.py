"""A separate anvil, loopback proxies that misbehave as hosted nodes do, and a tiny contract to try them with."""

import time
from collections import Counter
from contextlib import contextmanager

import httpx
import pytest

from agent.chain.abi import Abi
from agent.chain.anvil import find_anvil, run_anvil
from agent.chain.node import Patience
from support.http import Response, serve
from support.waiting import PATIENCE_SECONDS

QUICK = Patience(
    timeout_seconds=PATIENCE_SECONDS, pauses_seconds=(0.01, 0.02, 0.05), longest_pause_seconds=0.1, poll_seconds=0.02
)
"""For `connect`, so that a test does not sit through real back-offs."""


class Anvil:
    def __init__(self, url, client):
        self.url = url
        self._client = client

    def reply(self, request):
        return self._client.post(self.url, json=request).json()

    def rpc(self, method, *params):
        reply = self.reply({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        assert "error" not in reply, reply
        return reply["result"]

    @property
    def height(self):
        return int(self.rpc("eth_blockNumber"), 16)

    def mine(self, blocks=1, seconds_apart=1):
        self.rpc("anvil_mine", blocks, seconds_apart)

    def pause_mining(self):
        self.rpc("evm_setAutomine", False)

    def resume_mining(self):
        self.rpc("evm_setAutomine", True)
        self.mine()

    def reorganise(self, depth):
        """Replace the last blocks with empty ones."""
        self.rpc("anvil_reorg", depth, [])

    def fund(self, address, wei=10**21):
        self.rpc("anvil_setBalance", address, hex(wei))


@contextmanager
def separate_anvil(*options):
    """An anvil with its usual settings, standing in for a public chain. Live play needs `"--block-time", "1"`."""
    binary = find_anvil()
    if binary is None:
        pytest.skip("anvil is not installed")
    with run_anvil(binary, options) as url, httpx.Client(trust_env=False, timeout=PATIENCE_SECONDS) as client:
        yield Anvil(url, client)


class Proxy:
    """`faults` may be changed at any time. Each is `fault(request, forward)`, and gives a JSON-RPC reply, a
    `Response`, or None to drop the connection."""

    def __init__(self, anvil, faults):
        self.url = None
        self.faults = list(faults)
        self.calls = Counter()
        self._anvil = anvil

    def answer(self, http_request):
        request = http_request.json
        self.calls[request["method"]] += 1
        reply = self._through(tuple(self.faults), request)
        return Response(reply) if isinstance(reply, dict) else reply

    def _through(self, faults, request):
        if not faults:
            return self._anvil.reply(request)
        return faults[0](request, lambda changed: self._through(faults[1:], changed))


@contextmanager
def proxy(anvil, *faults):
    front = Proxy(anvil, faults)
    with serve(front.answer) as front.url:
        yield front


def result(request, value):
    return {"jsonrpc": "2.0", "id": request["id"], "result": value}


def error(request, code, message):
    return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": message}}


def only(method, fault, times=float("inf")):
    """Apply a fault to one method (None for all), the first so many times."""
    used = 0

    def limited(request, forward):
        nonlocal used
        if method not in (None, request["method"]) or used >= times:
            return forward(request)
        used += 1
        return fault(request, forward)

    return limited


def down(request, forward):
    return None


def too_many_requests(request, forward):
    return Response(error(request, -32016, "over rate limit"), 429, {"Retry-After": "1"})


def every(nth, fault):
    seen = 0

    def periodic(request, forward):
        nonlocal seen
        seen += 1
        return forward(request) if seen % nth else fault(request, forward)

    return periodic


def silent_after_accepting(seconds=0, times=1):
    """Passes a transaction on, says nothing for a while, and hangs up."""

    def fault(request, forward):
        forward(request)
        time.sleep(seconds)

    return only("eth_sendRawTransaction", fault, times)


def loses_transactions(times=1):
    """Says that it has taken a transaction, and tells nobody."""
    return only("eth_sendRawTransaction", lambda request, _: result(request, "0x" + "00" * 32), times)


def narrow_logs(blocks=500):
    """Refuses as Base's public nodes do."""

    def fault(request, forward):
        query = request["params"][0]
        if int(query["toBlock"], 16) - int(query["fromBlock"], 16) >= blocks:
            return Response(error(request, -32614, f"eth_getLogs is limited to a {blocks} range"), 413)
        return forward(request)

    return only("eth_getLogs", fault)


def stuck_at(height):
    """Knows nothing of the blocks after `height`, and answers as geth would."""

    def fault(request, forward):
        method, params = request["method"], list(request["params"])
        if method == "eth_getLogs":
            if int(params[0]["fromBlock"], 16) > height:
                return result(request, [])
            params[0] = {**params[0], "toBlock": hex(min(height, int(params[0]["toBlock"], 16)))}
        elif method == "eth_getTransactionReceipt":
            receipt = forward(request)["result"]
            return result(request, receipt if receipt and int(receipt["blockNumber"], 16) <= height else None)
        elif (at := _BLOCK_PARAMETER.get(method)) is not None:
            if params[at] == "latest":
                params[at] = hex(height)
            elif int(params[at], 16) > height:
                return result(request, None) if at == 0 else error(request, -32000, "header not found")
        return forward({**request, "params": params})

    return fault


_BLOCK_PARAMETER = {"eth_getBlockByNumber": 0} | dict.fromkeys(
    ("eth_call", "eth_estimateGas", "eth_getCode", "eth_getBalance", "eth_getTransactionCount"), 1
)


def _function(name, inputs=(), outputs=()):
    return {
        "type": "function",
        "name": name,
        "inputs": [{"type": kind} for kind in inputs],
        "outputs": [{"type": kind} for kind in outputs],
    }


COUNTER = Abi(
    [
        _function("bump", ["uint256"]),
        _function("read", outputs=["uint256", "uint256", "uint256"]),
        _function("burn", ["uint256"]),
        _function("burnInside", ["uint256"]),
        {"type": "error", "name": "TooLate", "inputs": [{"type": "uint256"}]},
    ]
)
"""`bump(before)` adds one to the count, adds the time to a sum and logs the count as its topic, or reverts with
`TooLate(now)` from `before` on. `read()` gives the count, the sum and the time. `burn(n)` uses about 26n gas, and
`burnInside(n)` does so in an inner call."""
NEVER = 2**64


def _assemble(source):
    """Words are opcodes or pushed numbers; `name:` is a label and `@name` pushes it."""
    opcodes = (
        "STOP:00 ADD:01 SUB:03 LT:10 EQ:14 SHL:1b SHR:1c ADDRESS:30 CALLDATALOAD:35 TIMESTAMP:42 MSTORE:52 SLOAD:54 "
        "SSTORE:55 JUMPI:57 GAS:5a DUP1:80 SWAP1:90 LOG1:a1 RETURN:f3 STATICCALL:fa REVERT:fd"
    )
    known = dict(pair.split(":") for pair in opcodes.split())
    code, labels = "", {}
    for word in source.split():
        if word.endswith(":"):
            labels[word[:-1]] = f"{len(code) // 2:04x}"
            code += "5b"
        elif word.startswith("@"):
            code += f"61{word[1:]:_<4}"
        else:
            code += known.get(word) or f"63{int(word, 0):08x}"
    for label, offset in labels.items():
        code = code.replace(f"{label:_<4}", offset)
    return bytes.fromhex(code)


def _selector(name, *args):
    return f"0x{COUNTER.encode(name, *args)[:4].hex()}"


_RUNTIME = _assemble(f"""
    4 CALLDATALOAD 0 CALLDATALOAD 224 SHR
    DUP1 {_selector("bump", 0)} EQ @bump JUMPI
    DUP1 {_selector("burn", 0)} EQ @burn JUMPI
    DUP1 {_selector("burnInside", 0)} EQ @nest JUMPI
    0 SLOAD 0 MSTORE 1 SLOAD 32 MSTORE TIMESTAMP 64 MSTORE 96 0 RETURN
    bump: SWAP1 TIMESTAMP LT @go JUMPI
        0x{next(iter(COUNTER.errors)).hex()} 224 SHL 0 MSTORE TIMESTAMP 4 MSTORE 36 0 REVERT
    go: 1 SLOAD TIMESTAMP ADD 1 SSTORE 0 SLOAD 1 ADD DUP1 0 SSTORE 0 0 LOG1 STOP
    burn: SWAP1 loop: 1 SWAP1 SUB DUP1 @loop JUMPI STOP
    nest: {_selector("burn", 0)} 224 SHL 0 MSTORE SWAP1 4 MSTORE
        0 0 36 0 ADDRESS GAS STATICCALL @stop JUMPI 0 0 REVERT
    stop: STOP
""")
COUNTER_CODE = bytes.fromhex(f"61{len(_RUNTIME):04x}80600a5f395ff3") + _RUNTIME
