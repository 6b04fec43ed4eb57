"""The node and the sender, against a separate anvil behind proxies that misbehave."""

import logging
import math
import threading
import time
import traceback
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
from eth_account import Account
from support import nodes
from support.http import Response
from support.nodes import COUNTER, COUNTER_CODE, NEVER, QUICK
from support.waiting import PATIENCE_SECONDS, wait_for

from agent.chain.errors import RefusedError
from agent.chain.node import NodeError, RevertError, connect
from agent.chain.sender import Sender, StuckError, TooMuchGasError
from agent.chain.signing import Fees, Unsigned
from agent.errors import MettleError
from agent.settings.network import GWEI, NetworkSettings
from agent.store.journal import Journal

BUMP = COUNTER.encode("bump", NEVER)
KEY = Account.from_key(b"\x07" * 32)


class Scene:
    """A chain with a counter on it."""

    def __init__(self, anvil, journal, stack):
        self.anvil, self.journal, self._stack = anvil, journal, stack
        anvil.rpc("anvil_setBlockTimestampInterval", 0)  # A transaction is stuck only when a test moves the clock.
        anvil.fund(KEY.address)
        self.counter = self.sender().send("deploy", 0, None, COUNTER_CODE).contract_address

    def proxy(self, *faults):
        return self._stack.enter_context(nodes.proxy(self.anvil, *faults))

    def node(self, *fronts, patience=QUICK, **settings):
        urls = [front.url for front in fronts or [self.anvil]]
        patience = patience._replace(stale_seconds=math.inf)  # Only a fault makes it change endpoints.
        node = connect(NetworkSettings(rpc_urls=urls, **{"confirmations": 0, **settings}), patience)
        node.errors.append(COUNTER)
        return node

    def sender(self, *fronts, **options):
        return Sender(self.node(*fronts, **options), self.journal, KEY)

    def bump(self, sender, intent="bump", seconds=PATIENCE_SECONDS):
        return sender.send(intent, 1, self.counter, BUMP, deadline=time.time() + seconds)

    def leave_pending(self, sender, intent="bump", match=None):
        with pytest.raises(StuckError, match=match):
            self.bump(sender, intent, seconds=0)

    def leave_in_a_block(self, sender):
        """anvil mines a transaction some time after it has taken it."""
        self.leave_pending(sender)
        (entry,) = self.journal.pending()
        wait_for(lambda: self.anvil.rpc("eth_getTransactionReceipt", entry.tx_hash))

    def count(self, node=None):
        return COUNTER.decode("read", (node or self.node()).call(self.counter, COUNTER.encode("read")))[0]

    def rows(self, intent="bump"):
        return [(entry.nonce, entry.state) for entry in self.journal.of_intent(KEY.address, intent)]

    def set_base_fee(self, gwei, seconds_later=1):
        self.anvil.rpc("anvil_setNextBlockBaseFeePerGas", hex(int(gwei * GWEI)))
        now = int(self.anvil.rpc("eth_getBlockByNumber", "latest", False)["timestamp"], 16)
        self.anvil.rpc("evm_mine", now + seconds_later)

    def mining(self):
        """A fault that makes a block whenever a receipt is looked for."""
        return nodes.only("eth_getTransactionReceipt", lambda ask, forward: self.anvil.mine() or forward(ask))


@pytest.fixture
def scene(journal):
    with nodes.separate_anvil("--chain-id", "5003") as anvil, ExitStack() as stack:
        yield Scene(anvil, journal, stack)


def test_a_call_is_simulated_then_sent_with_a_margin(scene):
    sender = scene.sender()
    receipt = scene.bump(sender)
    (entry,) = scene.journal.of_intent(KEY.address, "bump")
    assert 1.3 * receipt.gas_used < Unsigned.from_raw(entry.raw).gas < 3 * receipt.gas_used
    assert scene.bump(scene.sender()) == receipt
    with pytest.raises(RevertError, match="TooLate"):
        sender.send("late", 1, scene.counter, COUNTER.encode("bump", 1))
    for function in ("burn", "burnInside"):
        with pytest.raises(TooMuchGasError):
            sender.send("big", 1, scene.counter, COUNTER.encode(function, 700_000))
    assert (scene.count(), scene.rows("late"), scene.rows("big")) == (1, [], [])


def test_the_blocks_gas_limit_is_a_cap_too(scene):
    scene.anvil.rpc("evm_setBlockGasLimit", hex(1_000_000))
    scene.anvil.mine()
    with pytest.raises(TooMuchGasError, match="1,000,000"):
        scene.sender().send("big", 1, scene.counter, COUNTER.encode("burn", 50_000))


def test_two_keys_may_use_one_intent(scene):
    other = Account.from_key(b"\x08" * 32)
    scene.anvil.fund(other.address)
    scene.bump(scene.sender())
    scene.bump(Sender(scene.node(), scene.journal, other))
    assert scene.count() == 2


def test_threads_share_a_key_without_sharing_a_nonce(scene):
    threads = [threading.Thread(target=scene.bump, args=(scene.sender(), f"bump:{n % 3}")) for n in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(row for n in range(3) for row in scene.rows(f"bump:{n}")) == [(n, "mined") for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("silence", "patience"),
    [
        ({"seconds": 0.6}, QUICK._replace(timeout_seconds=0.5, pauses_seconds=(0,) * 2 * PATIENCE_SECONDS)),
        ({"times": 100}, QUICK._replace(pauses_seconds=(0,) * 8)),
    ],
    ids=["once", "always"],
)
def test_a_time_out_after_accepting_does_not_double_a_transaction(scene, silence, patience):
    front = scene.proxy(nodes.silent_after_accepting(**silence))
    scene.bump(scene.sender(front, patience=patience))
    assert front.calls["eth_sendRawTransaction"] > 1
    assert (scene.count(), scene.rows()) == (1, [(1, "mined")])


def test_a_transaction_that_a_node_lost_is_sent_again(scene):
    scene.bump(scene.sender(scene.proxy(nodes.loses_transactions())))
    assert (scene.count(), scene.rows()) == (1, [(1, "mined")])


@pytest.mark.parametrize(
    "fault",
    [
        nodes.too_many_requests,
        nodes.down,
        lambda request, _: Response("<h1>Bad gateway</h1>", 502),
        lambda request, _: Response("<h1>Sign in to the hotel's network</h1>"),
        lambda request, _: Response([1, 2]),
        lambda request, _: nodes.error(request, -32005, "limit exceeded"),
    ],
)
def test_passing_faults_are_retried(scene, fault):
    scene.bump(scene.sender(scene.proxy(nodes.every(3, fault)), patience=QUICK._replace(longest_pause_seconds=0)))
    assert (scene.count(), scene.rows()) == (1, [(1, "mined")])


def test_retries_rotate_and_stay_with_the_endpoint_that_works(scene):
    busy, garbled, good = scene.proxy(), scene.proxy(lambda ask, _: nodes.result(ask, {"a": 1})), scene.proxy()
    sender = scene.sender(busy, garbled, good)
    busy.faults.append(nodes.too_many_requests)
    scene.bump(sender)
    assert (busy.calls.total(), garbled.calls.total()) == (2, 1)


def test_retry_after_is_honoured_up_to_a_limit(scene, monkeypatch):
    front = scene.proxy()
    node = scene.node(front, patience=QUICK._replace(longest_pause_seconds=30))
    front.faults += [nodes.only(None, nodes.too_many_requests, 1)]
    front.faults += [nodes.only(None, lambda *_: Response("", 429, {"Retry-After": "86400"}), 1)]
    pauses = []
    monkeypatch.setattr("agent.chain.node.time", Mock(wraps=time, sleep=pauses.append))
    node.head()
    assert pauses == [1, 30]


def test_a_revert_is_not_retried_whatever_its_words(scene):
    data = COUNTER.encode("bump", 5).hex()[8:]
    words = {"code": -32000, "message": "execution reverted: rate limit"}
    wrapped = {"data": f"0x{next(iter(COUNTER.errors)).hex()}{data}"}
    front = scene.proxy(nodes.only("eth_call", lambda *_: {"id": 1, "error": {**words, "data": wrapped}}))
    with pytest.raises(RevertError, match=r"TooLate\(5\)"):
        scene.count(scene.node(front))
    assert front.calls["eth_call"] == 1


def test_an_endpoint_that_lags_is_never_believed(scene):
    stale, fresh = scene.proxy(), scene.proxy()
    node = scene.node(stale, fresh)
    height = scene.anvil.height
    scene.bump(scene.sender())
    assert scene.count(node) == 1
    stale.faults.append(nodes.stuck_at(height))
    assert scene.count(node) == 1
    node.rotate()
    scene.bump(scene.sender(), "second")
    assert len(list(node.logs(scene.counter, [], 0, scene.anvil.height))) == 2
    fresh.faults.append(nodes.down)
    with pytest.raises(NodeError, match=f"lags at block {height}"):
        scene.count(node)


def test_a_restart_on_a_lagging_endpoint_signs_nothing_twice(scene):
    height = scene.anvil.height
    receipt = scene.bump(scene.sender())
    stale = scene.proxy(nodes.stuck_at(height))
    sender = scene.sender(stale)
    scene.leave_pending(sender)
    stale.faults.clear()
    assert scene.bump(sender) == receipt
    assert (scene.count(), scene.rows()) == (1, [(1, "mined")])


def test_an_endpoint_of_another_chain_is_never_believed(scene):
    foreign = scene.proxy(nodes.only("eth_chainId", lambda request, _: nodes.result(request, "0x1")))
    assert scene.count(scene.node(foreign, scene.anvil, name="mantle-sepolia")) == 0
    with pytest.raises(NodeError, match="on chain 1, not 5003"):
        scene.node(foreign, name="mantle-sepolia")
    assert foreign.calls == {"eth_chainId": 2}


@pytest.mark.parametrize(
    "fault",
    [
        nodes.down,
        nodes.too_many_requests,
        lambda *_: Response("no", 401),
        lambda request, _: nodes.error(request, -32000, "project k3y-0123456789abcdef is closed"),
    ],
)
def test_a_key_in_a_url_is_never_shown(scene, caplog, fault):
    caplog.set_level(logging.DEBUG, "agent")
    front, key = scene.proxy(fault), "k3y-0123456789abcdef"
    settings = NetworkSettings(rpc_urls=[f"{front.url}/v2/{key}"])
    with pytest.raises(NodeError, match=front.url.removeprefix("http://")) as caught:
        connect(settings, QUICK)
    assert key not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_a_result_counts_only_after_its_confirmations(scene):
    sender = scene.sender(confirmations=3)
    scene.leave_in_a_block(sender)
    scene.anvil.mine(2)
    scene.leave_pending(sender, match="fewer than 3 confirmations")
    assert scene.rows() == [(1, "pending")]
    scene.anvil.mine()
    assert scene.bump(sender).block_number == scene.node(confirmations=3).confirmed().number


def test_a_reorganisation_before_confirmation_is_outlasted(scene):
    scene.leave_in_a_block(scene.sender(confirmations=3))
    scene.anvil.mine()
    scene.anvil.reorganise(2)
    assert scene.count() == 0
    receipt = scene.bump(scene.sender(scene.proxy(scene.mining()), confirmations=3))
    assert scene.anvil.height >= receipt.block_number + 3
    assert (scene.count(), scene.rows()) == (1, [(1, "mined")])


@pytest.mark.parametrize("restart", [False, True])
def test_a_deep_reorganisation_is_undone_in_the_journal_and_sent_again(scene, restart):
    sender = scene.sender()
    before = [scene.bump(sender, intent) for intent in ("first", "second")]
    scene.anvil.reorganise(2)
    assert scene.count() == 0
    if restart:
        scene.sender().recover()
        assert scene.count() == 2
    scene.bump(sender, "third")
    after = [scene.bump(sender, intent) for intent in ("first", "second")]
    assert [receipt.tx_hash for receipt in after] == [receipt.tx_hash for receipt in before]
    assert after[0].block_number > before[1].block_number
    assert (scene.count(), scene.rows("third")) == (3, [(3, "mined")])


def test_a_receipt_from_an_abandoned_block_is_not_believed(scene):
    scene.leave_in_a_block(scene.sender(confirmations=1))
    scene.anvil.mine()
    stale = scene.anvil.rpc("eth_getTransactionReceipt", scene.journal.pending()[0].tx_hash)
    scene.anvil.reorganise(2)
    front = scene.proxy(nodes.only("eth_getTransactionReceipt", lambda ask, _: nodes.result(ask, stale), 3))
    assert scene.bump(scene.sender(front)).block_number > int(stale["blockNumber"], 16)
    assert scene.count() == 1


def test_a_restart_while_mining_is_paused_sends_one_transaction(scene, store):
    scene.anvil.pause_mining()
    for _ in range(3):
        scene.leave_pending(Sender(scene.node(), Journal(store, 1), KEY))
    scene.leave_pending(scene.sender(), "next", match="^bump ")
    scene.anvil.resume_mining()
    scene.bump(scene.sender(), "next")
    assert (scene.count(), scene.rows(), scene.rows("next")) == (2, [(1, "mined")], [(2, "mined")])


def test_a_stuck_transaction_is_replaced_with_the_same_nonce(scene):
    scene.anvil.pause_mining()
    sender = scene.sender()
    scene.leave_pending(sender)
    scene.set_base_fee(20, seconds_later=60)
    scene.leave_pending(sender)
    scene.anvil.resume_mining()
    scene.bump(sender)
    assert (scene.count(), scene.rows()) == (1, [(1, "dropped"), (1, "mined")])


def test_the_replaced_transaction_may_still_be_the_one_mined(scene):
    scene.anvil.pause_mining()
    scene.leave_pending(scene.sender())
    scene.set_base_fee(20, seconds_later=60)
    scene.leave_pending(scene.sender(scene.proxy(nodes.loses_transactions())))
    scene.set_base_fee(1)
    scene.anvil.resume_mining()
    original = scene.journal.pending()[0].raw
    scene.anvil.reply({"jsonrpc": "2.0", "id": 1, "method": "eth_sendRawTransactionSync", "params": [original.hex()]})
    scene.bump(scene.sender())
    assert (scene.count(), scene.rows()) == (1, [(1, "mined"), (1, "dropped")])


def test_no_fee_passes_the_cap(scene):
    sender = scene.sender(max_fee_gwei=10)
    scene.anvil.pause_mining()
    scene.set_base_fee(50)
    scene.leave_pending(sender, match="base fee is 50 gwei, above the cap of 10 gwei")
    assert scene.rows() == []
    scene.set_base_fee(8)
    scene.leave_pending(sender)
    scene.set_base_fee(50, seconds_later=60)
    scene.leave_pending(sender, match="allows no higher fee")
    assert [Unsigned.from_raw(entry.raw).fees.max_fee_wei for entry in scene.journal.pending()] == [10 * GWEI]
    scene.set_base_fee(1)
    scene.anvil.resume_mining()
    scene.bump(sender)
    assert scene.count() == 1


def test_a_replacement_raises_both_fees_by_a_tenth_or_is_not_made():
    assert Fees(100, 10).outbid(Fees(50, 5), cap_wei=1000) == (126, 13)
    assert Fees(100, 10).outbid(Fees(700, 90), cap_wei=1000) == (700, 90)
    assert Fees(100, 100).outbid(Fees(50, 5), cap_wei=111) == (111, 111)
    assert Fees(100, 10).outbid(Fees(50, 5), cap_wei=110) is None


def test_an_intent_that_reverted_on_chain_is_named_and_may_be_tried_again(scene):
    sender, soon = scene.sender(), scene.node().head().timestamp + 1000
    late = nodes.only("eth_sendRawTransaction", lambda ask, forward: scene.set_base_fee(1, 2000) or forward(ask))
    with pytest.raises(RevertError, match="TooLate"):
        scene.sender(scene.proxy(late)).send("bump", 1, scene.counter, COUNTER.encode("bump", soon))
    scene.bump(sender)
    assert (scene.count(), scene.rows()) == (1, [(1, "reverted"), (2, "mined")])


def test_a_nonce_taken_by_another_program_drops_the_transaction(scene):
    scene.leave_pending(scene.sender(scene.proxy(nodes.loses_transactions())))
    _, raw = Unsigned(5003, 1, KEY.address, b"", 21_000, Fees(10 * GWEI, GWEI)).sign(KEY)
    scene.anvil.rpc("eth_sendRawTransactionSync", f"0x{raw.hex()}")
    sender = scene.sender(stuck_after="1s")
    with pytest.raises(MettleError, match="no other program may use this key"):
        scene.bump(sender)
    scene.bump(sender)
    assert (scene.count(), scene.rows()) == (1, [(1, "dropped"), (2, "mined")])


def test_missing_receipts_never_lead_to_a_second_transaction(scene):
    front = scene.proxy(nodes.only("eth_getTransactionReceipt", lambda request, _: nodes.result(request, None)))
    scene.bump(scene.sender(front, scene.anvil), "found elsewhere")
    sender = scene.sender(front, stuck_after="1s")
    with pytest.raises(MettleError, match="dropped"):
        scene.bump(sender)
    front.faults.clear()
    scene.bump(sender)
    assert (scene.count(), scene.rows()) == (2, [(2, "mined")])


def test_a_transaction_that_no_node_would_take_does_not_block_the_key(scene):
    refuse = nodes.only("eth_sendRawTransaction", lambda ask, _: nodes.error(ask, -32000, "oversized data"), 1)
    sender = scene.sender(scene.proxy(refuse))
    with pytest.raises(RefusedError, match="oversized"):
        scene.bump(sender)
    scene.bump(sender, "next")
    assert (scene.rows(), scene.rows("next")) == ([(1, "dropped")], [(1, "mined")])


def test_an_empty_purse_is_named_and_nothing_is_signed(scene):
    scene.anvil.fund(KEY.address, 1)
    with pytest.raises(MettleError, match=f"{KEY.address} cannot pay for bump"):
        scene.bump(scene.sender())
    assert scene.rows() == []


def test_an_outage_ends_at_the_deadline_with_the_transaction_kept(scene):
    def collapse(request, forward):
        front.faults[:] = [nodes.down]

    front = scene.proxy(nodes.only("eth_sendRawTransaction", collapse))
    scene.leave_pending(scene.sender(front, patience=QUICK._replace(pauses_seconds=(0,) * 1000)))
    assert front.calls.total() < 20
    scene.sender().recover()
    assert (scene.count(), scene.rows()) == (1, [(1, "mined")])


def test_narrow_log_queries_give_every_event_once_and_resume(scene):
    sender = scene.sender()
    for index in range(16):
        scene.bump(sender, f"bump:{index}")
        scene.anvil.mine(100)
    last, every_count = scene.anvil.height, [(n + 1).to_bytes(32) for n in range(16)]
    front = scene.proxy(nodes.narrow_logs(500))
    node = scene.node(front)
    assert [log.topics[0] for log in node.logs(scene.counter, [], 0, last)] == every_count
    assert front.calls["eth_getLogs"] < 10
    assert len(list(node.logs([scene.counter], [every_count[3:5]], 0, last))) == 2

    seen = []
    with pytest.raises(NodeError):
        for log in node.logs(scene.counter, [], 0, last):
            seen.append(log)
            front.faults[1:] = [nodes.down]
    del front.faults[1:]
    seen += node.logs(scene.counter, [], seen[-1].block_number + 1, last)
    assert [log.topics[0] for log in seen] == every_count

    def slow_when_wide(request, forward):
        reply = nodes.narrow_logs(500)(request, forward)
        return Response("", 504) if isinstance(reply, Response) else reply

    assert len(list(scene.node(scene.proxy(slow_when_wide)).logs(scene.counter, [], 0, last))) == 16


def test_log_queries_widen_again_and_a_refused_block_is_an_error(scene):
    scene.anvil.mine(200)
    front = scene.proxy(nodes.narrow_logs(0))
    node = scene.node(front)
    with pytest.raises(RefusedError, match="limited"):
        list(node.logs(scene.counter, [], 0, 200))
    front.faults.clear()
    assert list(node.logs(scene.counter, [], 0, 200)) == []
    assert front.calls["eth_getLogs"] < 80
